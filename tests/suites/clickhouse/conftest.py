import itertools

import engines
import pytest
from fleet import Fleet

names = (f"db{n}" for n in itertools.count())


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    """`running(kind)` is an engine of engines.py, started once."""
    started = {}

    def get(kind):
        if kind not in started:
            started[kind] = getattr(engines, kind)(tmp_path_factory.mktemp(kind)).__enter__()
        return started[kind]

    yield get
    for engine in started.values():
        engine.__exit__()


@pytest.fixture
def make_fleet(running, serve, tmp_path):
    """`make_fleet(kind)` is an empty database on that engine."""
    return lambda kind: Fleet(running(kind), next(names), serve, tmp_path)
