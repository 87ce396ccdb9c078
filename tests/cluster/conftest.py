import signal

import pytest

from tests.cluster.campaign import Campaign

FIGURES = pytest.StashKey[dict]()


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=1, help="of the simulator's faults, and of kills and pauses")
    parser.addoption("--scale", type=float, default=1, help="multiplies the number of jobs")


def pytest_configure():
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped, as on Ctrl-C


@pytest.fixture
def campaign(request, tmp_path, job_ids):
    with Campaign(tmp_path, request.config.option.seed, request.config.option.scale, job_ids) as running:
        yield running


@pytest.fixture
def figures(request):
    """What a test puts in here is printed at the end, whether it passes or not."""
    return request.config.stash.setdefault(FIGURES, {}).setdefault(request.node.name, {})


def pytest_terminal_summary(terminalreporter, config):
    for test, figures in config.stash.get(FIGURES, {}).items():
        terminalreporter.section(test)
        for name, value in figures.items():
            terminalreporter.line(f"{name:<58} {value}")
