"""A local stand-in for Brime and Brainstormer, to test pipelines without spending credits.

It writes its replies from the vendors' protocol and shares no code with the clients, so that one mistake
cannot hide on both sides.
"""

from .facts import Truth, truth
from .records import Charge, Request
from .script import Chaos, Fault, Plan
from .simulator import BRAINSTORMER_KEY, BRIME_KEY, Simulator, SimulatorProcess, serve

__all__ = [
    "BRAINSTORMER_KEY",
    "BRIME_KEY",
    "Chaos",
    "Charge",
    "Fault",
    "Plan",
    "Request",
    "Simulator",
    "SimulatorProcess",
    "Truth",
    "serve",
    "truth",
]
