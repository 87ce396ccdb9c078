"""One table of charges for a whole account, with the limits that every process obeys."""

from brime_common.ledger.booking import Booking, Send
from brime_common.ledger.ledger import Ledger
from brime_common.ledger.periods import Period

__all__ = ["Booking", "Ledger", "Period", "Send"]
