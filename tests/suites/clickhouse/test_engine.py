"""The query engine's own tests, with ClickHouse as its source."""

import pytest

from pyroscope import test_drilldown as drilldown
from query.test_combining import (  # noqa: F401
    test_a_heap_difference_is_left_out_beside_snapshots,
    test_a_range_between_snapshots_has_what_was_alive,
    test_lock_is_the_mutex_profile_where_a_process_has_both,
    test_only_a_count_and_its_amount_are_one_measurement,
)
from query.test_findings import test_a_new_build_of_the_main_program_is_a_deploy  # noqa: F401
from query.test_indexes import (  # noqa: F401
    profiles,
    test_a_key_with_more_values_than_fit_in_memory,
    test_matchers_at_every_level_and_in_both_spellings,
)
from query.test_queries import *  # noqa: F403
from support.answers import Store, top_of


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


@pytest.fixture(params=["single", "current"])
def with_least_memory(request, make_fleet):
    def make(*requests):
        fleet = make_fleet(request.param)
        fleet.db(0).load(*requests)
        fleet.settle(fleet.node())
        return Store(fleet.node(1, "--memory", "32MiB"))

    return make


def test_sums_that_do_not_fit_come_in_several_replies(make_fleet):
    fleet = make_fleet("single")
    lines = [f"main;a{n % 41};b{n % 43};c{n % 97} {n % 7 + 1}" for n in range(170_000)]
    fleet.db(0).run("import", "-", stdin="\n".join(lines).encode())
    fleet.settle(fleet.node())
    store = Store(fleet.node(1, "--memory", "32MiB"))
    selected = ((line[:-2].split(";"), None, None, int(line[-1])) for line in lines)
    assert store.top() == top_of(selected)


@pytest.mark.parametrize("kind", ["single", "current"])
def test_exemplars_and_heat_maps_of_spans(make_fleet, kind):
    fleet = make_fleet(kind)
    node = fleet.node()
    node.store([drilldown.traced("x", 1, 9), drilldown.traced("y", 5, 30, 69)])
    node.store([drilldown.traced("x", 25, 20, 29)])
    fleet.settle(node)
    drilldown.test_a_heat_map_of_spans(node)
    drilldown.test_a_timelines_exemplars_are_its_costliest_profiles_and_lead_to_them(node)
