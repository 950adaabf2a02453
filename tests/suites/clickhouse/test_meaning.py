"""Dumps and siblings that reach different nodes, and the upgrade of format 1's tables."""

import tarfile
from collections import Counter
from pathlib import Path

import pytest
from test_fleet import export

from query.test_combining import close
from support.answers import Store
from support.model import NOON, SECOND, assert_same, cpu_profile
from support.pods import Pods
from support.product import run

TABLES_OF_FORMAT_1 = ["_sets", "_locations", "_stacks", "_series", "_sample_keys", "_profiles"]
ADDED_TABLES = ["_postings", "_programs", "_dumps", "_changes", "_summaries", "_settings"]
ADDED_COLUMNS = {
    "_series": ["variant", "process", "temporality", "yields_to_mutex"],
    "_profiles": ["event_sent", "previous", "moved"],
}
# Format 1 sorted these by id alone.
ADDED_KEYS = {"_stacks": ["hour", "service_name"], "_locations": ["service_name"]}
TYPES = ["cpu", "alloc", "lock", "block"]
JVM = {"select": "service_name=jvm"}


def jvm_profiles():
    """Two kinds of allocation, and CPU dumps that share a start."""
    return [
        cpu_profile({"new": 1000}, "jvm", sample_type=("allocations", "bytes")),
        cpu_profile({"new": 10}, "jvm", sample_type=("allocations", "count")),
        cpu_profile({"malloc": 9000}, "jvm", sample_type=("malloc", "bytes")),
        *(cpu_profile({"a": n * n}, "jvm", duration=n * 10 * SECOND) for n in (3, 1, 4, 2)),
    ]


def is_early(profile):
    return profile.time < NOON + 450 * SECOND


def old_profiles():
    return [*filter(is_early, Pods(4).profiles), *jvm_profiles()]


def assert_answers(fleet, node, pods):
    store = Store(node)
    for type in TYPES:
        found = store.folded(type=type, select="service_name!=jvm")
        assert found == close(pods.truth(type), type)
    cut = {"start": NOON // SECOND + 333, "to": NOON // SECOND + 555}
    found = store.folded(type="inuse", **cut)
    assert found and found == close(pods.truth("inuse", 333, 555), "inuse")
    assert store.folded(type="alloc", **JVM) == {"new": 1000, "malloc": 9000}
    assert store.folded(type="cpu", unit="count", **JVM) == {"a": 16}
    assert_same(export(fleet), pods.profiles + jvm_profiles())

    # The views, against those of one store that has it all.
    whole = fleet.db("-whole").load(pods.profiles + jvm_profiles())
    columns = "service_name, kind, sample_type, time_unix_nano"
    for query in [
        f"SELECT {columns}, total FROM profiles",
        f"SELECT {columns}, temporality, value FROM samples WHERE service_name != 'jvm'",
    ]:
        assert Counter(fleet.rows(query)) == Counter(whole.rows(query))


@pytest.mark.parametrize("kind", ["cluster", "current"])
def test_one_process_reaches_several_nodes(make_fleet, kind):
    fleet, pods = make_fleet(kind), Pods(5, count=4)
    nodes = [fleet.node(number, interval="1s") for number in range(3)]
    fleet.settle(*nodes)
    for number, request in enumerate([*pods.requests(), *([p] for p in jvm_profiles())]):
        nodes[number % 3].store(request)
        if number == 5:
            fleet.settle(*nodes)
    fleet.settle(*nodes)
    assert_answers(fleet, nodes[0], pods)


def make_format_1(fleet):
    """Takes from a new database what format 2 added, and fills it with what the release shipped."""
    with fleet.node(9) as node:
        fleet.settle(node)
    on_cluster = "ON CLUSTER fleet" if fleet.engine.options else ""
    local = "_local" if on_cluster else ""
    statements = [
        f"DROP TABLE {{0}}.{table}{suffix} {on_cluster}"
        for table in ADDED_TABLES
        for suffix in {"", local}
    ]
    engine = "ReplacingMergeTree(version)"
    if on_cluster:
        engine = "ReplicatedReplacingMergeTree('/{0}/{{shard}}/@', '{{replica}}', version)"
    for table, added in ADDED_KEYS.items():
        described = fleet.rows(f"DESCRIBE TABLE {table}")
        columns = ", ".join(f"{name} {kind}" for name, kind, *_ in described if name not in added)
        statements += [
            f"DROP TABLE {{0}}.{table}{local} {on_cluster}",
            f"CREATE TABLE {{0}}.{table}{local} {on_cluster} ({columns})"
            f" ENGINE = {engine.replace('@', table)} PARTITION BY day ORDER BY id",
        ]
    for table, columns in [*ADDED_COLUMNS.items(), *((table, []) for table in ADDED_KEYS)]:
        if changes := ", ".join(f"DROP COLUMN {column}" for column in columns):
            statements.append(f"ALTER TABLE {{0}}.{table}{local} {on_cluster} {changes}")
        if on_cluster:
            key = "series" if table == "_profiles" else "id"
            statements += [
                f"DROP TABLE {{0}}.{table} {on_cluster}",
                f"CREATE TABLE {{0}}.{table} {on_cluster} AS {{0}}.{table}_local ENGINE ="
                f" Distributed(fleet, {{0}}, {table}_local, {key})",
            ]
    statements += [
        f"DROP TABLE {{0}}._format {on_cluster}",
        f"CREATE VIEW {{0}}._format {on_cluster} AS"
        " SELECT toUInt64(1) AS format_version, toUInt64(77) AS identity",
    ]
    for statement in statements:
        fleet.engine.run(statement.format(fleet.database))
    with tarfile.open(Path(__file__).with_name("format_1") / "rows.tar.xz") as archive:
        for table in TABLES_OF_FORMAT_1:
            fleet.engine.insert(table, archive.extractfile(table).read(), fleet.database)


@pytest.mark.parametrize("kind", ["cluster", "current"])
def test_tables_of_format_1_are_upgraded_in_place(make_fleet, kind):
    fleet, pods = make_fleet(kind), Pods(4)
    make_format_1(fleet)
    assert "once it has been upgraded" in run("top", *fleet.options(), status=1).stderr

    # Some of what the release shipped comes again.
    nodes = [fleet.node(number, interval="1s") for number in range(2)]
    late = [p for n, p in enumerate(pods.profiles) if not is_early(p) or n % 5 == 0]
    nodes[0].store(late[::2])
    nodes[1].store(late[1::2])
    fleet.settle(*nodes, despite_failures=True)
    assert fleet.rows("SELECT format_version, identity FROM _format") == [(2, 77)]
    assert_answers(fleet, nodes[1], pods)
