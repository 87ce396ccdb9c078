"""Kills and pauses processes while they are waiting on the services."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

ROUNDS = 2
# How long a cluster is told to wait for a silent process. A pause lasts longer, so that its
# work is taken over, and the process then wakes up in the belief that the work is still its own.
PRESUMED_DEAD_AFTER = 20
PAUSE = PRESUMED_DEAD_AFTER + 12
RESPITE = (3, 8)


@dataclass(frozen=True)
class Blow:
    role: str
    kind: str  # kill or pause
    connections: int  # that the process had open to the services


@contextmanager
def blows_falling(campaign, cluster, roles):
    """`roles` gives the names of each role's processes. The block gets a list that fills with `Blow`s."""
    dealer = _Dealer(campaign, cluster)
    with ThreadPoolExecutor() as threads:
        dealing = [threads.submit(dealer.deal, role, names) for role, names in roles.items()]
        try:
            yield dealer.blows
        finally:
            dealer.over.set()
    for each in dealing:
        each.result()


def sockets(process, status):
    found = []
    for member in process.family():
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):  # it has just ended
            found += [each for each in member.net_connections() if each.status == status]
    return found


class _Dealer:
    def __init__(self, campaign, cluster):
        self.blows = []
        self.over = threading.Event()
        self._seed = campaign.seed
        self._cluster = cluster
        self._ports = {service.port for service in campaign.services.values()}

    def deal(self, role, names):
        dice = random.Random(f"{self._seed} {role}")
        for kind in dice.sample(["kill", "pause"], 2) * ROUNDS:
            self._wait(names, dice.uniform(*RESPITE))
            while not self.over.is_set():
                connections, name = max((self._connections(name), name) for name in names)
                if connections >= 3:
                    self.blows.append(Blow(role, kind, connections))
                    (self._restart if kind == "kill" else self._pause)(name)
                    break
                self._wait(names, 2)
        while not self.over.is_set():
            self._wait(names, 2)

    def _wait(self, names, seconds):
        """Also does a supervisor's job: a process that was presumed dead may exit when it learns of it."""
        self.over.wait(seconds)
        for name in names:
            if self._cluster.processes[name].popen.poll() is not None:
                self._restart(name)

    def _connections(self, name):
        established = sockets(self._cluster.processes[name], psutil.CONN_ESTABLISHED)
        return sum(each.raddr.port in self._ports for each in established)

    def _restart(self, name):
        self._cluster.kill(name)
        self._cluster.start(name)

    def _pause(self, name):
        family = self._cluster.processes[name].family()
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.suspend()
        self.over.wait(PAUSE)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.resume()
