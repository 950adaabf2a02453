"""The query engine's own tests, with ClickHouse as its source."""

import pytest

from support.answers import Store
from query.test_queries import *  # noqa: F403


class FleetStore(Store):
    def ask(self, report, **options):
        answer = super().ask(report, **options)
        lag = [note for note in answer["notes"] if note.startswith("from ClickHouse")]
        assert len(lag) == 1
        answer["notes"].remove(lag[0])
        return answer


@pytest.fixture(params=["single", "current"])
def store(request, make_fleet):
    fleet = make_fleet(request.param)
    node = fleet.node()
    fleet.settle(node)
    return FleetStore(node, lambda: fleet.settle(node))
