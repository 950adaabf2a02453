"""What the store keeps of cumulative dumps and siblings, as plain SQL and the commands see it."""

import random
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from support import otlp, released
from support.answers import Store
from support.model import NOON, SECOND, Profile, Sample, assert_same, cpu_profile
from support.pods import Pods, heap
from support.product import Database, wait_until
from support.pyroscope import make_pprof, stacks_in_sql

MINUTE = 60 * SECOND
GO = {"service.name": "go"}
CUMULATIVE = {"profstore.temporality": "cumulative"}


def dump(minute, allocated, **settings):
    return heap(GO, NOON + int(minute * MINUTE), {"main;grow": allocated}, {"a": 500}, **settings)


def increases(db):
    query = "SELECT time_unix_nano, total FROM profiles WHERE kind = 'alloc'"
    return {(time - NOON) / MINUTE: total for time, total in db.rows(query)}


def delete_minute(db, minute):
    start = NOON + minute * MINUTE
    db.run("delete", "--from", start, "--to", start + 1)


def total(db, *selection):
    return sum(row["self"] for row in db.run("top", "--format", "json", *selection).json())


def test_sql_the_commands_and_an_export_agree_with_the_pods(db, server, tmp_path):
    pods = Pods(3)
    server.store(*pods.requests())
    for kind in "cpu", "alloc", "lock":
        start, end = pods.random_range()
        for times in [(-1, 3000), (start, end)]:
            where = "kind = ? AND time_unix_nano >= ? AND time_unix_nano < ?"
            bounds = [NOON + second * SECOND for second in times]
            expected = pods.truth(kind, *times)
            assert stacks_in_sql(db, where, kind, *bounds, value="value") == expected
            query = f"SELECT total(total) FROM profiles WHERE {where}"
            assert db.value(query, kind, *bounds) == sum(expected.values())
    assert set(db.rows("SELECT DISTINCT sample_type, temporality FROM events")) == {
        *((name, "delta") for name in ("samples", "cpu")),
        *((name, "snapshot") for name in ("inuse_space", "inuse_objects")),
        *(
            (name, "cumulative")
            for name in ("alloc_space", "alloc_objects", "delay", "contentions")
        ),
    }

    assert_same(db.export(), pods.profiles)
    copy = Database(tmp_path / "copy.db").load(db.export())
    for kind in "cpu", "alloc", "inuse", "lock", "block":
        expected = pytest.approx(sum(pods.truth(kind).values()), abs=4, rel=0)
        assert total(copy, "--type", kind) == expected
        query = f"SELECT sum(value) AS total FROM folded('', '{kind}')"
        assert db.run("sql", "--format", "json", query).json() == [{"total": expected}]
    db.run("check")


@pytest.mark.parametrize("seed", range(3))
def test_sql_and_the_engine_hide_the_same_profiles(db, server, seed):
    """Whatever the requests, and whatever ANALYZE makes of the query plans."""
    rng = random.Random(seed)
    pairs = [
        ("cpu", ("samples", "count"), ("cpu", "nanoseconds")),
        ("alloc", ("alloc_objects", "count"), ("alloc_space", "bytes")),
        ("alloc", ("malloc_count", "count"), ("malloc_bytes", "bytes")),
        ("lock", ("lock_count", "count"), ("lock_duration", "nanoseconds")),
    ]
    profiles, counted = [], {}
    for pid, step, (kind, count, amount) in [
        (p, s, k) for p in (1, 2) for s in range(5) for k in pairs
    ]:
        sent = rng.choice([[count], [amount], [count, amount]])
        for type in sent:
            name, time = f"f{len(profiles)}", NOON + step * 10 * SECOND
            # Some are longer than one stored row.
            samples = [Sample(name, [1])] * rng.choice([1, 1, 1, 300])
            profiles.append(
                Profile(samples, GO, sample_type=type, time=time, attributes={"pid": pid})
            )
        counted[name] = kind
    rng.shuffle(profiles)
    for start in range(0, len(profiles), 5):
        server.store(profiles[start : start + 5])
        if start == 10:
            with closing(sqlite3.connect(db.path, timeout=60)) as connection:
                connection.execute("ANALYZE")

    query = (
        "SELECT DISTINCT leaf, kind FROM samples JOIN stacks USING (stack_id) WHERE kind != 'other'"
    )
    assert dict(db.rows(query)) == counted
    assert {
        name: kind
        for kind in ("cpu", "alloc", "lock")
        for unit in ("count", "bytes", "nanoseconds")
        for name in Store(server).top(type=kind, unit=unit)
    } == counted


def test_long_dumps_and_long_samples_keep_what_was_sent(db):
    def long_dump(minute):
        wide = [Sample(f"f{n}", [n * minute], attributes={"n": n % 3}) for n in range(300)]
        long = Sample("long", [minute] * 700, trace_id=b"T" * 16, span_id=b"S" * 8)
        timed = Sample("timed", [], [NOON + n for n in range(minute * 400)])
        return Profile([*wide, long, timed], time=NOON + minute * MINUTE, attributes=CUMULATIVE)

    dumps = [long_dump(minute) for minute in (3, 1, 2)]
    db.load(*([one] for one in dumps))
    assert db.column("SELECT total FROM profiles") == [sum(range(300)) + 700 + 400] * 3
    for view in "samples", "events":
        query = f"SELECT sum(value) FROM {view} JOIN stacks USING (stack_id) WHERE leaf = ?"
        assert [db.value(query, leaf) for leaf in ("f7", "long", "timed")] == [21, 2100, 1200]
    assert db.value("SELECT sum(value) FROM samples WHERE trace_id IS NOT NULL") == 2100
    assert_same(db.export(), dumps)
    db.run("check")


@pytest.mark.parametrize("together", [True, False])
def test_dumps_that_share_a_start_in_plain_sql(db, server, together):
    dumps = [cpu_profile({"a": n * n}, duration=n * MINUTE) for n in (3, 1, 2)]
    server.store(*([dumps] if together else [[one] for one in dumps]))
    query = "SELECT duration_nano / ?, temporality, total FROM profiles WHERE service_name = 'api'"
    assert sorted(db.rows(query, MINUTE)) == [(n, "cumulative", 2 * n - 1) for n in (1, 2, 3)]
    assert_same(db.export(), dumps)


def test_deleting_a_dump_changes_no_later_increase(db):
    db.load(dump(0, 1000), dump(2, 1300), dump(4, 1700))
    delete_minute(db, 2)
    assert increases(db) == {0: 1000, 4: 400}
    # Late dumps on both sides of the deleted one.
    db.load(dump(1, 1100), dump(3, 1600))
    assert increases(db) == {0: 1000, 1: 100, 3: 300, 4: 100}
    db.run("check")


def test_a_dump_is_compared_with_one_that_expired(db, serve):
    shared_start = [cpu_profile({"a": 5 * n}, duration=n * MINUTE) for n in (1, 2, 3)]
    with serve("--retention", "1s") as server:
        server.store(dump(0, 1000), dump(1, 1100), shared_start[:2])
        wait_until(lambda: not db.count("stacks"), "expiry and collection")
    db.load(dump(2, 1400), dump(3, 1500), shared_start[2:])
    assert increases(db) == {2: 300, 3: 100}
    assert db.value("SELECT total FROM profiles WHERE kind = 'cpu'") == 5


def test_a_salvaged_store_keeps_the_increases_over_deleted_dumps(db, tmp_path):
    db.load(*(dump(minute, 1000 + 100 * minute) for minute in range(4)))
    delete_minute(db, 0)
    delete_minute(db, 3)
    saved = Database(tmp_path / "saved.db")
    db.run("salvage", saved.path)
    assert increases(saved.load(dump(4, 1700))) == {1: 100, 2: 100, 4: 400}
    saved.run("check")


def test_what_was_deleted_can_be_imported_again(db):
    dumps = [dump(0, 1000), dump(1, 1100)]
    db.load(*dumps).run("delete", "--all")
    assert increases(db.load(*dumps)) == {0: 1000, 1: 100}


def test_a_scrapers_first_dump_is_only_a_baseline(db):
    marked = {"attributes": {"profstore.baseline": "true"}}
    db.load(dump(1, 1100, **marked), dump(2, 1400, **marked), dump(3, 200, **marked))
    assert increases(db) == {1: 0, 2: 300, 3: 200}
    assert increases(db.load(dump(0, 1000, **marked))) == {0: 0, 1: 100, 2: 300, 3: 200}


@pytest.mark.parametrize(
    ("temporality", "kind", "expected"),
    [("delta", "alloc", 600), ("cumulative", "alloc", 300), ("snapshot", "inuse", 200)],
)
def test_an_import_may_state_the_temporality(db, temporality, kind, expected):
    for n in 1, 2, 3:
        live = cpu_profile({"a": 100 * n}, sample_type=("object_sampler", "bytes"))
        data = otlp.encode(replace(live, time=NOON + n * MINUTE))
        db.run("import", "-", "--temporality", temporality, stdin=data)
    assert total(db, "--type", kind) == expected
    assert set(db.rows("SELECT kind, temporality FROM samples")) == {(kind, temporality)}
    refusal = db.run("import", "-", "--temporality", "gauge", stdin=data, status=2)
    assert "expected delta, snapshot or cumulative" in refusal.stderr


def test_folded_stacks_with_no_duration_are_deltas(db):
    for minute in 0, 1:
        time = ["--time", NOON + minute * MINUTE]
        db.run("import", "-", "--sample-type", "alloc_space/bytes", *time, stdin=b"a 5\n")
    assert total(db) == 10


def test_pprof_exports_import_as_they_were(db, tmp_path):
    db.load(*(dump(minute, 1000 + 100 * minute) for minute in range(4)))
    copy = Database(tmp_path / "copy.db")
    for start, end in [(0, 1), (1, 2), (2, 4)]:
        window = ["--from", NOON + start * MINUTE, "--to", NOON + end * MINUTE]
        copy.run("import", "-", stdin=db.run("export", "--format", "pprof", *window).data)
    assert (total(copy, "--type", "alloc"), total(copy, "--type", "inuse")) == (1300, 500)


def test_heap_and_allocs_are_dumps_of_one_process(db):
    """Go's two paths differ only in their default sample type."""
    types = "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes"
    for n, default in enumerate(["", "alloc_space", ""]):
        header = {"time_nanos": NOON + n * MINUTE, "duration_nanos": 0}
        stacks = {"a": [n + 1, 100 * (n + 1), 1, 50]}
        data = make_pprof(stacks, types, "space/bytes", default_sample_type=default, **header)
        db.run("import", "-", "--service", "go", stdin=data)
    assert (total(db, "--type", "alloc"), total(db, "--type", "inuse")) == (300, 50)


def test_a_store_of_format_1_gives_the_right_answers(tmp_path):
    db = released.store(tmp_path / "old")
    expected = {"go cpu": SECOND, "jvm alloc": 10_000, "heap alloc": 120_000}

    def answers():
        selections = (name.split() for name in [*expected, "live inuse"])
        return [total(db, "--select", f"service_name={s}", "--type", k) for s, k in selections]

    assert answers() == [*expected.values(), 100]
    db.load([cpu_profile()])
    assert answers() == [*expected.values(), 100]
    query = "SELECT sum(value) FROM samples WHERE service_name || ' ' || kind = ?"
    assert {name: db.value(query, name) for name in expected} == expected

    later = heap({"service.name": "heap"}, NOON + 3 * MINUTE, {"grow": 125_000}, {"grow": 500})
    db.load(later)
    assert db.value(query, "heap alloc") == 125_000
    db.run("check")
