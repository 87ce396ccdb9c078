"""The process behind SimulatorProcess."""

import gc
import sys

from .simulator import Simulator, raise_descriptor_limit

if __name__ == "__main__":
    raise_descriptor_limit()
    gc.set_threshold(100_000)  # a collection's pause would show up as the client's delay in a benchmark
    with Simulator(port=int(sys.argv[1])) as simulator:
        print(simulator.port, flush=True)
        sys.stdin.read()  # returns when the parent is gone, even if it was killed
