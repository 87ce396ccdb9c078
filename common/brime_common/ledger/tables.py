"""The ledger's tables. Every later release must open them, so change them only with a migration."""

from sqlalchemy import Column, Float, Integer, MetaData, String, Table

VERSION = 1
NAME_LENGTH = 250

metadata = MetaData()

# It has one row. Every writer updates that row first, and so holds the lock on the whole ledger.
settings = Table(
    "brime_ledger",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("version", Integer, nullable=False),
    Column("monthly", Float(53)),
    Column("daily", Float(53)),
)
charges = Table(
    "brime_charges",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("day", String(10), nullable=False, index=True),  # ISO, in UTC
    Column("booked_at", Float(53), nullable=False),  # seconds since the epoch
    Column("credits", Float(53), nullable=False),
    Column("tariff", String(50), nullable=False),  # such as "research deep"
    Column("pipeline", String(NAME_LENGTH), nullable=False),
    Column("task", String(NAME_LENGTH), nullable=False),
)
# The sum of each day's charges, so that a booking takes no longer as the month fills.
days = Table(
    "brime_days",
    metadata,
    Column("day", String(10), primary_key=True),
    Column("credits", Float(53), nullable=False),
)
# The last price that the service named, where it differed from the one booked.
prices = Table(
    "brime_prices",
    metadata,
    Column("tariff", String(50), primary_key=True),
    Column("credits", Float(53), nullable=False),
)
