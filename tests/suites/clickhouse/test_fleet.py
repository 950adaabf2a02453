"""Several nodes and one ClickHouse, against one SQLite store that is given the same input."""

import json
import random
import time
from collections import Counter
from dataclasses import replace

import pytest
from engines import PASSWORD
from fleet import set_arrival, shipping

from query.test_queries import random_fleet, seconds
from support import otlp
from support.answers import Store, paths
from support.generate import Generator
from support.model import NOON, SECOND, Profile, Sample, assert_same, cpu_profile
from support.native import profile_of
from support.product import run, wait_until
from symbols.test_symbols import CHAIN, build

DAY = 86400 * SECOND


def export(fleet, *args):
    data = run("export", *fleet.options(), "--format", "otlp", *args).data
    return [profile for request in otlp.unframe(data) for profile in otlp.decode(request)]


def answers(store):
    """One of each kind of result."""
    window = {"start": seconds(NOON + 20 * SECOND), "to": seconds(NOON + 41 * SECOND)}
    timeline = store.ask("timeline", by="service.name", step="7s", **window)
    listed = store.ask("profiles", limit=0, select='{service.name="s1"}')["rows"]
    return {
        "top": store.top(),
        "filtered": store.top(select='{moved="a", zone!="b"}', focus="f[12]", **window),
        "trace": store.top(trace="01" * 16),
        "threads": store.groups("thread.name", **window),
        "tree": paths(store.ask("tree", nodes=0)),
        "timeline": sorted(map(json.dumps, timeline["series"])),
        "profiles": sorted(map(json.dumps, listed)),
    }


def test_nodes_and_shards_are_killed_under_load(make_fleet, server):
    fleet, rng = make_fleet("cluster"), random.Random(1)
    nodes = [fleet.node(number) for number in range(3)]
    fleet.settle(*nodes)
    for number in range(2):
        fleet.engine.run("SYSTEM STOP MERGES", number=number)

    profiles = [profile for _ in range(4) for profile in random_fleet(rng)]
    requests = [[profile] for profile in {repr(profile): profile for profile in profiles}.values()]
    shard = fleet.engine.servers[1]
    for count, request in enumerate(requests):
        server.store(request)
        # Some are retries that land on another node.
        for number in rng.sample(range(3), rng.choice([1, 1, 2, 3])):
            nodes[number].store(request)
        if count % 7 == 3:
            number = rng.randrange(3)
            time.sleep(rng.random() * 0.3)
            nodes[number].kill()
            nodes[number] = fleet.node(number)
        if count == len(requests) // 3:
            shard.kill()
        if count == 2 * len(requests) // 3:
            wait_until(lambda: shipping(nodes[1])["failure"], "the outage to show")
            assert shipping(nodes[1])["lag_seconds"] > 0
            shard.start()
    fleet.settle(*nodes, despite_failures=True)

    assert fleet.rows("SELECT count() FROM _profiles")[0][0] > len(requests)
    assert fleet.rows("SELECT count() FROM profiles") == [(len(requests),)]
    for number in range(2):
        assert fleet.engine.rows("SELECT count() FROM _profiles_local", fleet.database, number) != [
            (0,)
        ]
    assert answers(Store(nodes[1])) == answers(Store(server))
    assert_same(export(fleet), server.db.export())
    window = ["--from", seconds(NOON + 9 * SECOND), "--to", seconds(NOON + 30 * SECOND)]
    selection = [*window, "--select", '{thread.name="a"}']
    assert_same(export(fleet, *selection), server.db.export(*selection))
    wait_until(lambda: all(shipping(node)["lag_seconds"] == 0 for node in nodes), "the lag to end")
    assert not any(PASSWORD in node.log + json.dumps(shipping(node)) for node in nodes)


@pytest.mark.parametrize("kind", ["cluster", "current"])
def test_history_is_shipped_with_every_field(make_fleet, kind):
    fleet, profiles = make_fleet(kind), Generator(5).profiles(25)
    fleet.db(0).load(profiles)
    fleet.settle(fleet.node(0))
    assert_same(export(fleet), profiles)


def test_rows_far_larger_than_their_request_are_shipped(make_fleet):
    fleet = make_fleet("single")
    wide = [Sample("a", [1], attributes={"n": n, "large": "x" * 5000}) for n in range(2000)]
    fleet.db(0).load([Profile(wide)], [Profile([Sample("b", [2] * 600_000)])])
    fleet.settle(fleet.node(0, "--memory", "32MiB"))
    assert fleet.rows("SELECT sum(total) FROM _profiles") == [(2000 + 1_200_000,)]
    assert fleet.rows("SELECT uniqExact(id) FROM _sets") == [(2000,)]


def test_profiles_of_two_nodes_may_have_one_sequence(make_fleet):
    fleet, profiles = make_fleet("single"), [cpu_profile({name: 1}, name) for name in "ab"]
    for number, profile in enumerate(profiles):
        set_arrival(fleet.db(number).load([profile]), NOON)
        fleet.settle(fleet.node(number))
    assert fleet.rows("SELECT uniqExact(sequence) FROM _profiles") == [(1,)]
    assert_same(export(fleet), profiles)


def plain(row):
    """ClickHouse's views have '' or 0 where SQLite's have NULL, and JSON in another order."""
    is_object = (isinstance(value, str) and value.startswith('{"') for value in row)
    return tuple(
        json.dumps(json.loads(value), sort_keys=True) if parse else value or None
        for value, parse in zip(row, is_object, strict=True)
    )


@pytest.mark.parametrize("kind", ["cluster", "current"])
def test_views_agree_with_sqlite(make_fleet, kind):
    fleet = make_fleet(kind)
    node = fleet.node()
    node.store(random_fleet(random.Random(3)))
    fleet.settle(node)
    header = "profile_id, service_name, host_name, scope_name, kind, sample_type, sample_unit"
    header += ", time_unix_nano"
    own = "value, value_ns, process_name, thread_name, trace_id, span_id, attributes, labels"
    for query in [
        "SELECT service_name, host_name, attributes FROM resources",
        f"SELECT {header}, duration_nano, period, period_type, period_unit, sample_count, total,"
        " total_ns, attributes, revision FROM profiles",
        f"SELECT {header}, {own} FROM samples",
        f"SELECT {header}, {own}, event_time_unix_nano FROM events",
        "SELECT leaf, folded FROM stacks WHERE folded != ''",
        "SELECT depth, function, file, line, binary, address, frame_type, inlined FROM frames",
        "SELECT name, system_name, file, start_line FROM functions",
        "SELECT function, file, line, binary, address, attributes FROM locations",
        "SELECT file, memory_start, memory_limit, file_offset, attributes FROM mappings",
        "SELECT key, type, unit FROM attributes",
    ]:
        expected = Counter(map(plain, node.db.rows(query)))
        assert expected, query
        assert Counter(map(plain, fleet.rows(query))) == expected, query


@pytest.mark.parametrize("kind", ["cluster", "current"])
def test_siblings_on_two_nodes_count_once(make_fleet, kind):
    fleet = make_fleet(kind)
    first, second = fleet.node(0), fleet.node(1)
    counts = cpu_profile({"main;work": 3})
    first.store([counts], [replace(counts, time=NOON + 10 * SECOND)])
    second.store([cpu_profile({"main;work": 31_000_000}, sample_type=("cpu", "nanoseconds"))])
    fleet.settle(first, second)
    assert Store(first).top(type="cpu")["work"] == (61_000_000, 61_000_000)
    assert fleet.rows("SELECT sum(value_ns) FROM samples WHERE kind = 'cpu'") == [(61_000_000,)]
    wait_until(lambda: "from 2 nodes lags by up to" in Store(first).notes(), "the note on lag")


def test_names_from_one_node_reach_the_fleet(make_fleet, tmp_path):
    fleet, app = make_fleet("cluster"), build(tmp_path, "app")
    first, second = fleet.node(0), fleet.node(1)
    profile = profile_of(app.ebpf([app.marked]))
    first.store([profile])
    fleet.settle(first, second)
    assert list(Store(second).folded()) == [f"app+{app.marked:#x}"]

    first.db.run("symbols", "add", app.debug)
    wait_until(lambda: list(Store(second).folded()) == [CHAIN], "the names")
    later = replace(profile, time=NOON + 10 * SECOND)
    second.store([later])
    fleet.settle(second)
    assert Store(second).folded() == {CHAIN: 20_000_000}
    assert_same(export(fleet), [profile, later])
    assert all(p.samples[0].stack[0].lines for p in export(fleet, "--symbolized"))


@pytest.mark.parametrize("kind", ["single", "cluster", "current"])
def test_retention_drops_old_days_with_their_dictionary(make_fleet, kind):
    fleet = make_fleet(kind)
    set_arrival(fleet.db(0).load([cpu_profile({"main;old": 1})]), time.time_ns() - 10 * DAY)
    with fleet.node(0) as node:
        node.store([cpu_profile({"main;new": 1})])
        fleet.settle(node)
        assert set(Store(node).folded()) == {"main;old", "main;new"}

    node = fleet.node(0, "--clickhouse-retention", "7d")
    wait_until(lambda: sorted(fleet.rows("SELECT name FROM functions")) == [("main",), ("new",)])
    assert set(Store(node).folded()) == {"main;new"}


def test_a_wrong_password_is_named_but_not_shown(running, serve):
    url = running("cluster").url().replace(PASSWORD, "mistyped")
    node = serve("--clickhouse", url)
    assert "user or password" in wait_until(lambda: shipping(node)["failure"])
    assert "mistyped" not in node.log + node.db.run("status").stdout
