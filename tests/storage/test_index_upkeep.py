"""The indexes and totals stay right as profiles are deleted or changed, and go with their data."""

import json
import random

from support import untidy
from support.answers import Store
from support.generate import Generator
from support.model import NOON, SECOND, Profile, Sample, cpu_profile
from support.product import Database, wait_until
from support.untidy import HOUR

TABLES = ["_segments", "_segment_hours", "_postings", "_sample_key_series", "_series_epochs"]
EPOCH, BLOCK = 2048, 32 * 2048


def filler(parts, time=NOON):
    """A profile of so many parts, since samples with and without timestamps never share one."""
    pair = [Sample("main", [1]), Sample("main", [1], [time])]
    return Profile(pair * (parts // 2), {"service.name": "filler"}, time=time)


def check(store, profiles, selectors):
    events = untidy.events(profiles)
    for matchers in [[], *selectors]:
        untidy.check(store, events, matchers, "thread.name")
        untidy.check(store, events, matchers, "service_name", NOON, NOON + HOUR)


def test_deletion_shows_at_once_and_leaves_nothing_behind(db, serve):
    profiles = untidy.fleet(random.Random(3), 2600)
    db.load(*untidy.requests(profiles))
    store = Store(serve())
    selectors = [[("k8s.pod.name", "=", "pod5")], [("request.id", "=~", "r.*77")]]
    doomed = [p for p in profiles if p.resource.attributes["service.name"] in ("s0", "api")]
    kept = [p for p in profiles if p.resource.attributes["service.name"] not in ("s0", "api")]
    assert db.value("SELECT count(*) FROM _postings WHERE value = 'pod5'")

    db.run("delete", "--select", 'service.name=~"s0|api"')
    check(store, kept, selectors)
    untidy.await_indexes(db)
    check(store, kept, selectors)
    assert db.value("SELECT count(*) FROM _postings WHERE value IN ('pod5', 's0', 'api')") == 0

    store.load(*untidy.requests(doomed))
    untidy.await_indexes(db)
    check(store, profiles, selectors)

    db.run("delete", "--all")
    wait_until(lambda: not any(map(db.count, TABLES)), "the indexes to go")
    wait_until(
        lambda: db.value("SELECT total(length(cells)) FROM _set_columns") < 50, "the columns"
    )
    db.run("check")


def test_retention_takes_the_indexes_along(db, serve):
    db.load([filler(EPOCH), Profile([Sample("f", [1], [], {"k": 1})])])
    assert all(map(db.count, TABLES))

    serve("--retention", "1s")

    wait_until(lambda: not any(map(db.count, TABLES)), "the indexes to go")


def test_totals_follow_a_late_sibling_and_a_late_dump(db, serve):
    heap = {"sample_type": ("alloc_space", "bytes"), "period_type": ("space", "bytes")}

    def dump(seconds, allocated):
        return cpu_profile({"f": allocated}, "go", time=NOON + seconds * SECOND, duration=0, **heap)

    # With fewer, the service's own profiles would be read rather than the totals.
    idle = [cpu_profile({"f": 0}, "go", time=NOON + n * 10 * SECOND) for n in range(1, 10)]
    idle += [dump(120 + n, 700) for n in range(1, 10)]
    db.load([*idle, cpu_profile({"f": 7}, "go"), dump(0, 100), dump(120, 700), filler(EPOCH)])
    store = Store(serve())

    def answers():
        cpu = store.ask("top", by="service_name", select="service_name=go", type="cpu")
        alloc = store.ask("timeline", type="alloc", step="1m")["series"][0]["points"]
        return cpu["total"], cpu["profiles"], alloc

    assert answers() == (70_000_000, 10, [100, 0, 600])
    store.load([cpu_profile({"f": 123}, "go", sample_type=("cpu", "nanoseconds")), dump(60, 300)])
    assert answers() == (123, 10, [100, 200, 400])
    untidy.await_indexes(db)
    assert answers() == (123, 10, [100, 200, 400])


def test_series_are_found_in_every_block_that_they_have_profiles_in(db, serve):
    def sparse(n):
        sample = Sample("main", [n + 1], [], {"thread.name": f"w{n % 2}"} if n > 16 else {})
        return Profile([sample], {"service.name": "sparse"}, time=NOON + n * 4 * 60 * SECOND)

    # It comes back more often than a series has ranges of epochs, and only late has a sample key.
    profiles = [p for n in range(20) for p in (sparse(n), filler(3 * EPOCH, NOON - HOUR - n))]
    db.load(*([profile] for profile in profiles))
    assert db.value("SELECT max(id) FROM _parts") > BLOCK
    store = Store(serve())
    events = untidy.events(profiles[::2])

    for matchers in [("service.name", "=", "sparse")], [("thread.name", "=", "w1")]:
        untidy.check(store, events, matchers, "thread.name")
        untidy.check(store, events, matchers, "thread.name", NOON + HOUR, NOON + 2 * HOUR)
    assert db.value("SELECT sum(value) FROM samples WHERE service_name = 'sparse'") == 210


def test_a_wrong_clock_has_segments_of_its_own(db):
    db.load(*untidy.requests(untidy.fleet(random.Random(4), EPOCH + 10)))

    overlapping = "SELECT count(*) FROM _segment_hours WHERE latest >= ? AND earliest < ?"
    assert db.value(overlapping, NOON, NOON + HOUR)
    assert db.value(overlapping, NOON + 3 * HOUR, NOON + untidy.YEAR) == 0
    assert db.value(overlapping, NOON - untidy.YEAR + 3 * HOUR, NOON) == 0


def test_odd_profiles_read_the_same_before_and_after_they_are_indexed(db, serve, tmp_path):
    """Negative and huge values, times at the ends of their range, and invalid UTF-8."""
    profiles = Generator(5).profiles(60)
    for profile in profiles:
        profile.time = profile.time or NOON
    indexed = Database(tmp_path / "indexed.db").load(profiles, [filler(EPOCH)])
    assert indexed.count("_segments") > 1
    indexed.run("check")
    before, after = Store(serve(db=db.load(profiles))), Store(serve(db=indexed))

    def answer(store, report, select="", **options):
        reply = store.get(report, select=f"service_name!=filler{select}", **options).json()
        return {name: reply.get(name) for name in ("rows", "series", "total", "profiles", "error")}

    keys = [row["key"] for row in answer(before, "attributes")["rows"]]
    types = {row["sample_type"] for row in answer(before, "types")["rows"]}
    assert len(keys) > 5
    for times in {}, {"start": NOON // SECOND, "to": NOON // SECOND + 3600}, {"to": 1000}:
        questions = [("types", {}), ("attributes", {})]
        questions += [("top", {"by": "service_name", "type": name}) for name in types]
        questions += [("timeline", {"type": name, "step": "3650d"}) for name in types]
        for key in keys[:: len(keys) // 5]:
            quoted = json.dumps(key, ensure_ascii=False)
            questions += [("types", {"select": f',{quoted}{op}""'}) for op in ("=", "!=")]
        for report, options in questions:
            expected = answer(before, report, **options, **times)
            assert answer(after, report, **options, **times) == expected, (report, options, times)
