"""Estimates and history of a fleet, against exact answers and against what was sent."""

import random
import time
from dataclasses import replace

import pytest
from fleet import set_arrival

from summaries.test_history import START, TICK, shop, truth
from support.answers import Store, paths
from support.model import NOON, SECOND, Profile, Sample, cpu_profile
from support.pods import Pods
from support.product import run, wait_until
from support.summaries import DAY, HOUR, MINUTE, Tally, compare, generate, random_question, status

ALWAYS = {"estimate": "always"}
QUICK_SYNC = ("--clickhouse-sync-time", "300ms")
KEEP_HISTORY = ("--clickhouse-retention", "1d", "--history", "365d", *QUICK_SYNC)


def blocks(fleet):
    return fleet.rows("SELECT uniqExact(block) FROM _summaries")[0][0]


def without_notes(answer):
    return answer | {"notes": None}


def test_estimates_count_once_what_reached_two_nodes(make_fleet):
    fleet, rng, tally = make_fleet("current"), random.Random(17), Tally()
    ends = [NOON + 30 * SECOND, NOON + 20 * MINUTE, NOON + 3 * HOUR]
    requests = [generate(end, events=80) for end in ends]
    fleet.db(0).run("import", "-", stdin=b"".join(requests[:2]))
    fleet.db(1).run("import", "-", stdin=b"".join(requests[1:]))
    whole = fleet.db("-whole")
    whole.run("import", "-", stdin=b"".join(requests))
    store = fleet.summarized(*(fleet.node(number, interval="500ms") for number in range(2)))
    # Four slots, of which three are merged into an hour, six hours and a day.
    wait_until(lambda: blocks(fleet) >= 4 + 3, "the merges")

    exact, estimate = (store.ask("tree", nodes=0, **more) for more in ({}, ALWAYS))
    ours, theirs = paths(estimate), paths(exact)
    worst = max(abs(ours.get(path, (0, 0))[1] - total) for path, (_, total) in theirs.items())
    sent = whole.rows("SELECT sum(total_ns), count(*) FROM profiles")
    assert [(estimate["total"], estimate["profiles"])] == sent and ours.keys() <= theirs.keys()
    assert 0 < 100 * worst / exact["total"] < 0.5 < estimate["margin"]

    times = [end + rng.randrange(-90 * SECOND, 30 * SECOND) for end in ends for _ in range(3)]
    for _ in range(12):
        options, is_exact = random_question(rng, times)
        compare(tally, store.ask("top", **options), store.ask("top", **options, **ALWAYS), is_exact)
    tally.assert_sound()
    for report, options in [("top", {"by": "host.name"}), ("timeline", {"by": "service_name"})]:
        answers = (store.ask(report, **options, **more) for more in ({}, ALWAYS))
        assert without_notes(next(answers)) == without_notes(next(answers))
    assert "margin" in run("top", *fleet.options(), "--estimate=always").stderr


def test_dumps_and_siblings_on_several_nodes_mean_the_same(make_fleet):
    fleet, pods = make_fleet("single"), Pods(3, count=4)
    nodes = [fleet.node(number) for number in range(2)]
    requests = list(pods.requests())
    # The second node's dumps change the increases of those that are summarized already.
    for number, node in enumerate(nodes):
        node.store(*requests[number::2])
        store = fleet.summarized(node, nodes[0])

    assert blocks(fleet)
    for kind in ("cpu", "alloc", "lock"):
        assert store.folded(type=kind, **ALWAYS) == pods.truth(kind)
    exact, estimate = (store.ask("top", type="inuse", **more) for more in ({}, ALWAYS))
    assert estimate["total"] == pytest.approx(exact["total"], abs=1)


def test_a_slot_that_is_too_large_is_sampled_by_clickhouse(make_fleet):
    fleet, rng = make_fleet("single"), random.Random(2)
    values = {f"main;f{i % 4};g{i % 211};h{i % 199}": rng.randrange(-99, 200) for i in range(40000)}
    samples = [Sample(stack, [value]) for stack, value in values.items()]
    fleet.db(0).load([Profile(samples), Profile([], time=NOON + SECOND)])
    store = fleet.summarized(fleet.node(0, "--memory", "32MiB"))

    exact, estimate = (store.ask("top", sort="total", limit=5, **m) for m in ({}, ALWAYS))

    assert (estimate["total"], estimate["profiles"]) == (TICK * sum(values.values()), 2)
    assert estimate["margin"] > 0
    shares = {row["function"]: row["total_percent"] for row in estimate["rows"]}
    for row in exact["rows"]:
        assert abs(shares[row["function"]] - row["total_percent"]) <= estimate["margin"]


def test_late_data_and_deletions_reach_the_summaries(make_fleet):
    fleet = make_fleet("cluster")
    node = fleet.node(0, *QUICK_SYNC)
    late = shop(START + 30 * SECOND, minutes=(1,))
    node.store(shop(minutes=(0, 1)))
    store = fleet.summarized(node)
    node.store(late)
    fleet.settle(node)
    assert store.top(**ALWAYS) == truth(shop(minutes=(0, 1)) + late)
    fleet.summarized(node)

    node.db.run("delete", "--select", "service_name=billing")

    kept = truth(shop(minutes=(0, 1)) + late, matchers=[("service.name", "=", "api")])
    assert store.top(**ALWAYS) == kept
    services = "SELECT uniqExact(place) FROM _summaries WHERE kind = 1 AND data != ''"
    wait_until(lambda: fleet.rows(services) == [(1,)], "the old blocks to go")
    assert store.top(**ALWAYS) == kept


def test_a_block_that_missed_some_rows_is_built_again(make_fleet):
    fleet, profiles = make_fleet("single"), shop(minutes=(0,))
    with fleet.node(0) as node:
        node.store(profiles)
        fleet.summarized(node)
    # As if the replica that was read had been behind.
    fleet.engine.run(
        "INSERT INTO _profiles (day, slot, series, arrival, time, earliest, latest, event_stack,"
        " event_set, event_value, event_offset, event_flags) SELECT day, slot, series, arrival,"
        " time, earliest, latest, event_stack, event_set, event_value, event_offset, event_flags"
        " FROM _profiles LIMIT 1",
        fleet.database,
    )
    store = Store(fleet.node(0, *QUICK_SYNC))

    wait_until(lambda: store.ask("top", **ALWAYS)["total"] == 4 * 5 * TICK, "the audit")


def arrived(fleet, number, profiles, days_ago):
    set_arrival(fleet.db(number).load(profiles), time.time_ns() - days_ago * DAY)


def only_history(fleet, node):
    fleet.settle(node)
    wait_until(lambda: fleet.rows("SELECT count() FROM _stacks") in ([(0,)], []), "the drop")
    return Store(node)


@pytest.mark.parametrize("kind", ["cluster", "current"])
def test_history_outlives_the_samples_and_delete_reaches_it(make_fleet, kind):
    fleet = make_fleet(kind)
    arrived(fleet, 0, shop(), days_ago=10)
    with fleet.node(0, *KEEP_HISTORY) as node:
        only_history(fleet, node)
    node = fleet.node(1, "--clickhouse-retention", "1d", *QUICK_SYNC)  # the fleet remembers it
    store, second_hour = Store(node), {"start": START + HOUR, "to": START + 2 * HOUR}

    answer = store.ask("top")
    assert (answer["history"], answer["margin"], answer["profiles"]) == (True, 0, len(shop()))
    assert store.top(**second_hour) == truth(shop(), **second_hour)
    logger = truth(shop(), matchers=[("thread.name", "=", "logger")])
    assert store.top(select='{thread.name="logger"}') == logger
    assert store.groups("host.name", select="service_name=billing") == {"b": 214 * TICK}
    late = shop(START + 30 * SECOND, minutes=(1,))
    node.store(late)
    assert fleet.summarized(node).top() == store.top(**ALWAYS) == truth(shop() + late)

    billing = "delete", "--select", "service_name=billing", "--format", "json"
    assert node.db.run(*billing, "--dry-run").json()[0]["profiles"] == 6
    run(*billing, *fleet.options(), *fleet.engine.options, cwd=fleet.folder)
    node.db.run("delete", "--from", START + MINUTE, "--to", START + 2 * HOUR)
    kept = truth(shop(minutes=(0, 125)), matchers=[("service.name", "=", "api")])
    assert store.top() == kept
    services = "SELECT uniqExact(place) FROM _summaries WHERE kind = 1 AND data != ''"
    wait_until(lambda: fleet.rows(services) == [(1,)], "the old blocks to go")
    assert store.top() == kept


def test_a_retry_on_the_next_day_is_not_added_to_history(make_fleet):
    fleet, profile = make_fleet("single"), cpu_profile({"main": 1})
    other = replace(profile, time=NOON + SECOND)
    arrived(fleet, 0, [profile], days_ago=10)
    fleet.db(1).load([profile, other])
    with fleet.node(0) as first, fleet.node(1) as second:
        assert fleet.summarized(first, second).folded(**ALWAYS) == {"main": 2 * TICK}

    store = Store(fleet.node(2, *KEEP_HISTORY))

    wait_until(lambda: fleet.rows("SELECT uniqExact(day) FROM _changes") == [(1,)], "the drop")
    assert store.ask("top")["history"]
    assert store.folded() == store.folded(**ALWAYS) == {"main": 2 * TICK}


def test_history_gets_coarser_and_ends(make_fleet):
    fleet, profiles = make_fleet("single"), shop(minutes=(0, 7, 61))
    arrived(fleet, 0, profiles, days_ago=40)
    with fleet.node(0, *KEEP_HISTORY) as node:
        store = only_history(fleet, node)
        wait_until(lambda: blocks(fleet) <= 2, "the finer blocks to go")
        assert store.top() == truth(profiles)

    node = fleet.node(0, "--history", "30d")

    wait_until(lambda: not fleet.rows("SELECT name FROM functions"), "its dictionary to go")
    assert Store(node).ask("top")["empty"] and not status(node)["unsummarized_samples"]


def merged_days(fleet):
    """The levels of the blocks above a day: 5 for five days, and 6 for thirty."""
    level = "reinterpretAsUInt8(substring(data, 9, 1))"
    query = f"SELECT any({level}) FROM _summaries WHERE kind = 0 AND {level} > 4 GROUP BY block"
    return sorted(level for (level,) in fleet.rows(query))


def test_days_are_merged_but_never_outlive_one_of_theirs(make_fleet):
    fleet, today = make_fleet("single"), time.time_ns() // DAY
    first = (today - 70) // 30 * 30
    everything = []
    for day in (0, 2, 6, 30):
        profiles = shop((first + day) * DAY + HOUR, minutes=(0,))
        set_arrival(fleet.db(0).load(profiles))
        everything += profiles

    def check(levels, kept, *options):
        with fleet.node(0, *QUICK_SYNC, *options) as node:
            fleet.settle(node)
            wait_until(lambda: merged_days(fleet) == levels, f"merges at the levels {levels}")
            store = Store(node)
            assert store.top() == store.top(**ALWAYS) == truth(kept)
            assert store.top(start=(first + 1) * DAY, **ALWAYS) == truth(everything[3:])
            return store.ask("top")["history"]

    def after(day):
        return f"{(time.time_ns() - (day + 1) * DAY - HOUR) // SECOND}s"

    assert not check([5, 6], everything)
    assert check([], everything, "--history", "365d", "--clickhouse-retention", after(first))
    assert check([5, 6], everything, *KEEP_HISTORY)
    assert check([6], everything[3:], "--history", after(first))


@pytest.mark.parametrize("kind", ["cluster", "current"])
def test_history_keeps_only_the_entries_that_it_uses(make_fleet, kind):
    fleet = make_fleet(kind)
    samples = [
        Sample(f"main;f{n % 3};g{n}", [1], attributes={"request.id": f"r{n}", "route": n % 2})
        for n in range(6000)
    ]
    arrived(fleet, 0, [Profile(samples, {"service.name": "api", "host.name": "a"})], days_ago=10)
    with fleet.node(0, *KEEP_HISTORY) as node:
        only_history(fleet, node)
        for table in ("_sets", "_locations"):
            count = f"SELECT uniqExact(id) FROM {table}"
            wait_until(lambda count=count: fleet.rows(count)[0][0] < 1000, "the collection")

    store = Store(fleet.node(1))
    assert store.groups("host.name") == {"a": 6000 * TICK}
    assert store.groups("route") == pytest.approx({"0": 3000 * TICK, "1": 3000 * TICK}, rel=0.2)
    folded = store.folded()
    assert len(folded) > 300 and folded.keys() <= {f"main;f{n % 3};g{n}" for n in range(6000)}


def test_without_history_summaries_go_with_their_samples(make_fleet):
    fleet = make_fleet("single")
    arrived(fleet, 0, shop(), days_ago=10)
    with fleet.node(0) as node:
        fleet.summarized(node)

    store = only_history(fleet, fleet.node(0, "--clickhouse-retention", "1d"))

    wait_until(lambda: not fleet.rows("SELECT block FROM _summaries"), "the summaries to go")
    assert store.ask("top", **ALWAYS)["empty"]
