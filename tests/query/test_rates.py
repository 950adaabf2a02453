"""Cores, the time that buckets cover, stray dates, and shares with negative values."""

import random
import time

import pytest

from support import otlp
from support.answers import Store
from support.model import NOON, SECOND, Profile, Sample, cpu_profile

MINUTE, DAY = 60 * SECOND, 86_400 * SECOND
YEAR_2200 = 7_258_118_400 * SECOND


@pytest.fixture
def store(server):
    return Store(server)


def busy(service, start, seconds=10, cores=1, timed=False, **more):
    """A profile at 100 Hz. With timestamps, it has ten events a second."""
    if timed:
        times = [start + n * SECOND // 10 for n in range(10 * seconds)]
        sample = Sample("work", [10 * cores] * len(times), times)
    else:
        sample = Sample("work", [100 * seconds * cores])
    resource = {"service.name": service} | more
    return Profile([sample], resource, time=start, duration=seconds * SECOND)


def cores(store, **options):
    rows = store.ask("top", by="service_name", **options)["rows"]
    return {row["service_name"]: (row["cores"], row["active_cores"]) for row in rows}


def bars(store, **options):
    timeline = store.ask("timeline", **options)
    pairs = zip(timeline["series"][0]["points"], timeline["bucket_covered"], strict=True)
    return [value / covered for value, covered in pairs if value or covered]


def test_a_profiler_that_rests(store, db):
    store.load([busy("resting", NOON + n * MINUTE) for n in range(5)])
    assert cores(store) == {"resting": (1, 1)}
    assert bars(store, step="2m") == [1, 1, 1]
    store.load([busy("steady", NOON + n * MINUTE, 60, 2) for n in range(5)])
    assert cores(store) == {"steady": (2, 2), "resting": (pytest.approx(1 / 6), 1)}
    for query, expected in {
        "SELECT active_cores FROM top WHERE by = 'service_name'": [2, 1],
        "SELECT cores FROM timeline('service_name=steady') WHERE step = '3m'": [2, 2],
    }.items():
        rows = db.run("sql", "--format", "json", query).json()
        assert [value for row in rows for value in row.values()] == expected


@pytest.mark.parametrize("timed", [False, True])
def test_a_steady_load_is_level_wherever_ranges_and_buckets_cut(store, timed):
    store.load([busy("api", NOON + (n * 10 + 3) * SECOND, 10, 2, timed) for n in range(30)])
    rng, noon = random.Random(3), NOON // SECOND
    for _ in range(8):
        selection = {"start": noon + rng.randrange(-30, 100), "to": noon + rng.randrange(120, 400)}
        assert cores(store, **selection) == {"api": (2, 2)}
        found = bars(store, step=f"{rng.choice([4, 15, 25, 60])}s", **selection)
        assert found == pytest.approx([2] * len(found))


def test_processes_side_by_side_add_up(store):
    starts = [(pod, NOON + (n * 10 + pod * 5) * SECOND) for pod in (0, 1) for n in range(18)]
    store.load([busy("api", start, pod=pod) for pod, start in starts])
    assert cores(store)["api"] == pytest.approx((360 / 185,) * 2)
    assert bars(store, step="15s")[1:-1] == pytest.approx([2] * 10)


def test_profiles_without_a_duration_give_no_rate(store):
    store.load([cpu_profile(duration=0, time=NOON + n * DAY) for n in range(2)])
    assert cores(store) == {"api": (None, None)}


@pytest.mark.parametrize(
    ("date", "shown"),
    [(YEAR_2200, "2200-01-01"), (NOON // 1000, "1970-01-21"), (NOON - 700 * DAY, "2024-02-01")],
)
def test_a_stray_date_is_set_apart_and_named(store, date, shown):
    store.load([busy("api", NOON + n * 10 * SECOND, timed=True) for n in range(30)])
    store.load([busy("odd", date, timed=True)])
    assert cores(store) == {"api": (1, 1), "odd": (pytest.approx(1 / 30), 1)}
    assert bars(store, step="1m") == [1] * 5
    assert store.ask("timeline")["step"] <= 2 * SECOND
    heatmap = store.ask("heatmap")
    assert (int(heatmap["start"]), len(heatmap["columns"])) == (NOON, 300)
    for report, options in (("top", {"by": "service_name"}), ("timeline", {}), ("heatmap", {})):
        assert f"odd, dated {shown}" in store.notes(report, **options)
    assert bars(store, select="service_name=odd", step="1d") == [1]


def test_a_stray_event_or_duration(store):
    store.load([busy("api", NOON + n * 10 * SECOND, timed=True) for n in range(6)])
    late = Profile([Sample("work", [], [NOON, YEAR_2200])], {"service.name": "late"})
    store.load([late, cpu_profile(service="long", duration=NOON)])
    assert cores(store)["api"] == (1, 1)
    timeline = store.ask("timeline")
    assert timeline["buckets"] * timeline["step"] == MINUTE
    assert "late, dated 2200" in timeline["notes"][0]


def test_old_profiles_are_not_stray_when_they_are_many(store):
    store.load([busy("api", NOON - days * DAY) for days in (0, 400, 410)])
    assert (bars(store), store.notes("timeline")) == ([1, 1, 1], "")


def test_implausible_times_are_named_at_import_and_in_status(db, serve):
    db.load([busy("sound", time.time_ns())])
    assert db.run("status", "--format", "json").json()["warnings"] == []
    wrong = otlp.frame([busy("early", NOON // 1000)])
    told = db.run("import", "-", stdin=wrong).stderr
    assert "early is dated 1970-01-21" in told
    assert "microseconds instead of nanoseconds" in told
    assert "early sent implausible times" in db.run("status").stdout

    server = serve()
    server.store([busy("ahead", time.time_ns() + 120 * MINUTE, **{"host.name": "n1"})])
    warnings = server.get("/api/v1/status").json()["warnings"]
    assert [warning.split(" sent ")[0] for warning in warnings] == ["early", "ahead on n1"]
    assert "1970" in server.request("POST", "/api/v1/import", wrong).json()["notes"][0]


def shares(store, report="top", **options):
    return {r["function"]: r["self_percent"] for r in store.ask(report, **options)["rows"]}


def test_shares_are_of_the_magnitudes(store):
    store.load([cpu_profile({"grow": 10, "shrink": -100, "keep": 5})])
    assert shares(store) == pytest.approx({"grow": 8.70, "shrink": -86.96, "keep": 4.35}, abs=0.01)
    assert shares(store, "callers", function="grow") == {"grow": pytest.approx(8.70, abs=0.01)}
    assert store.ask("tree")["whole"] == store.ask("top")["whole"]


def test_shares_are_of_the_base_where_pprof_labelled_it(store):
    base = {"attributes": {"pprof::base": "true"}}
    samples = [Sample("a", [-100], **base), Sample("b", [-100], **base)]
    store.load([Profile([*samples, Sample("a", [150]), Sample("b", [110])])])
    assert shares(store) == {"a": 25, "b": 5}
    assert shares(store, focus="a") == {"a": 50}


def test_buckets_fit_the_profiles_that_cover_most_of_the_time(store):
    """Five hours of long profiles are outnumbered by the short ones of the sixth."""
    long = [(n * 10 * MINUTE, 10 * MINUTE) for n in range(30)]
    short = [(300 * MINUTE + n * 15 * SECOND, 15 * SECOND) for n in range(240)]
    store.load(
        [
            cpu_profile({"work": length // 10**7}, time=NOON + start, duration=length)
            for start, length in long + short
        ]
    )
    assert bars(store) == pytest.approx([1] * 36)
