"""What a diff scales by, what it calls significant, and when its gate fails."""

import random

import pytest

from support import noisy
from support.answers import Store
from support.model import NOON, SECOND, Profile, Sample, cpu_profile
from support.synthetic import INUSE, TICK, Recording

MINUTE = 60 * SECOND
SIDES = {"select": "v=new", "base_select": "v=old"}
FLAGS = ("--select", "v=new", "--base-select", "v=old")


@pytest.fixture
def store(server):
    return Store(server)


def windows(recording, version, count, costs, *, pods=1, length=10 * SECOND, pace=None, **more):
    for n in range(count * pods):
        labels = {"service.name": "api", "v": version, "pod": str(n % pods)}
        counts = costs(n) if callable(costs) else costs
        recording.add(labels, counts, NOON + n // pods * (pace or length), length, **more)
    return recording


def changes(diff):
    return {r["function"]: (r["self_change"] // TICK, r["significant"]) for r in diff["rows"]}


def test_ten_pods_for_an_hour_against_a_canary_with_other_windows(store):
    recording = windows(Recording(), "old", 360, {"parse": 100, "draw": 400}, pods=10)
    windows(recording, "new", 20, {"parse": 600, "draw": 1200}, length=30 * SECOND)
    store.load(*recording.requests())

    diff = store.ask("diff", **SIDES)
    assert (diff["per"], diff["scale"]) == ("second", pytest.approx(1 / 60))
    assert (diff["total"], diff["base"]["total"]) == (36_000 * TICK, 1_800_000 * TICK)
    assert changes(diff) == {"parse": (6000, True), "draw": (0, False)}
    assert (diff["total_points"], diff["significant"]) == (pytest.approx(20), True)
    assert "--per profile" in diff["notes"][0]
    assert store.ask("diff-tree", **SIDES)["scale"] == diff["scale"]
    assert changes(store.ask("diff", per="profile", **SIDES))["draw"] == (16_000, True)
    assert changes(store.ask("diff", per="total", **SIDES))["draw"] == (24_000 - 1_440_000, True)
    assert "one of them" in store.refusal("diff", per="total", normalize=True, **SIDES)


def test_a_profiler_whose_interval_was_changed_is_still_compared_per_second(store):
    recording = windows(Recording(), "new", 30, {"parse": 150})
    labels = {"service.name": "api", "v": "old", "pod": "0"}
    for n in range(30):
        recording.add(labels, {"parse": 600}, NOON - (n + 1) * MINUTE, MINUTE)
        recording.add(labels, {"parse": 100}, NOON + n * 10 * SECOND, 10 * SECOND)
    store.load(*recording.requests())
    diff = store.ask("diff", **SIDES)
    assert (diff["per"], diff["total_points"]) == ("second", pytest.approx(50))


def test_a_range_that_cuts_timestamped_profiles(store):
    def window(n):
        start = NOON + n * 10 * SECOND
        sample = Sample("work", [], [start + i * SECOND // 10 for i in range(100)])
        return Profile([sample], time=start)

    store.load([window(n) for n in range(12)])
    at = NOON // SECOND
    diff = store.ask("diff", base_from=at + 3, start=at + 104, to=at + 119)
    assert (diff["scale"], changes(diff)) == (pytest.approx(15 / 101), {"work": (0, False)})


@pytest.mark.parametrize("rest", [0, SECOND])
def test_slower_runs_last_longer(store, rest):
    """Their cost for each second is the same, so they must be compared run by run."""
    rng, recording, time = random.Random(1), Recording(), NOON
    for version, cost in [("old", 700)] * 5 + [("new", 1330)] * 3:
        count = round(cost * rng.uniform(0.98, 1.02))
        recording.add({"v": version}, {"main;crunch": count}, time, count * TICK)
        time += count * TICK + rest
    store.load(*recording.requests())
    diff = store.ask("diff", fail_over=2, **SIDES)
    assert (diff["per"], diff["total_points"]) == ("profile", pytest.approx(90, abs=5))
    assert "cost of crunch grew" in diff["failure"]
    assert store.ask("diff", select="v=old", base_select="v=new", fail_over=2)["failure"] is None


def test_lone_profiles_of_unequal_length(db):
    old = cpu_profile({"a": 3000}, resource={"v": "old"}, duration=30 * SECOND)
    db.load([old, cpu_profile({"a": 1000}, resource={"v": "new"})])
    done = db.run("diff", *FLAGS)
    assert "compared per profile: -20.0 s (-66.7%), significant" in done.stdout
    assert "last 10.0 s and the base's 30.0 s" in done.stderr
    assert "--per second" in done.stderr
    query = "SELECT self_change, per FROM diff('v=new', 'v=old') WHERE per = 'second'"
    assert db.run("sql", "--format", "json", query).json() == [{"self_change": 0, "per": "second"}]


def test_per_second_needs_durations(store):
    store.load([cpu_profile(resource={"v": v}, duration=0) for v in ("old", "new")])
    assert "state no duration" in store.refusal("diff", per="second", **SIDES)


def test_the_whole_can_fail_the_gate(store):
    costs = {f"f{n}": 1000 for n in range(50)}
    recording = windows(Recording(), "old", 1, costs)
    store.load(*windows(recording, "new", 1, dict.fromkeys(costs, 1200)).requests())
    assert "cost of the whole grew by 20.00" in store.ask("diff", fail_over=2, **SIDES)["failure"]


def test_few_samples_prove_nothing(store):
    store.load([cpu_profile({"a": n}, resource={"v": v}) for v, n in (("old", 2), ("new", 6))])
    diff = store.ask("diff", fail_over=2, **SIDES)
    assert (changes(diff), diff["failure"]) == ({"a": (4, False)}, None)


@pytest.mark.parametrize("pods", [1, 4, 20])
def test_the_spread_between_profiles_decides(store, pods):
    """Both functions grow by as much, far beyond what sampling explains, but one in a burst."""
    recording = windows(Recording(), "old", 20 // pods, {"steady": 500, "burst": 500}, pods=pods)
    windows(
        recording,
        "new",
        20 // pods,
        lambda n: {"steady": 700, "burst": 4500 if n == 7 else 500},
        pods=pods,
    )
    store.load(*recording.requests())
    assert changes(store.ask("diff", **SIDES)) == {"steady": (4000, True), "burst": (4000, False)}


def test_unlike_services_add_no_spread(store):
    recording = Recording()
    for version, small in (("old", 500), ("new", 700)):
        for n in range(4):
            for service, count in (("small", small), ("large", 50_000)):
                labels = {"service.name": service, "v": version}
                recording.add(labels, {service: count}, NOON + n * 10 * SECOND)
    store.load(*recording.requests())
    rows = store.ask("diff", by="service_name", **SIDES)["rows"]
    assert [(row["service_name"], row["significant"]) for row in rows] == [
        ("small", True),
        ("large", False),
    ]


def test_snapshots_compare_their_means(store):
    heap = {"length": 0, "pace": MINUTE, "kind": INUSE}
    recording = windows(Recording(), "old", 60, {"cache": 400}, pods=3, **heap)
    windows(recording, "new", 10, {"cache": 400}, pods=3, **heap)
    windows(recording, "canary", 10, {"cache": 400}, **heap)
    store.load(*recording.requests())
    diff = store.ask("diff", **SIDES)
    assert (diff["per"], diff["scale"], changes(diff)) == ("mean", 1, {"cache": (0, False)})
    canary = SIDES | {"select": "v=canary"}
    assert "--per profile" in store.notes("diff", **canary)
    assert changes(store.ask("diff", per="profile", **canary)) == {"cache": (0, False)}


def test_an_empty_side(db):
    db.load([cpu_profile({"a": 23_600}, resource={"v": "old"})])
    for more in ((), ("--normalize",)):
        done = db.run("diff", *FLAGS, *more)
        assert "-236 s" in done.stdout
        assert "nothing matches" in done.stderr


@pytest.mark.parametrize("shape", ["runs", "canary"])
def test_the_gate_on_noisy_profiles(store, shape):
    """tests/suites/detection measures the rates, on many more seeds."""
    recording, guilty = noisy.trials(range(5), shape)
    store.load(*recording.requests())
    assert noisy.count_outcomes(store, guilty) == {"false": 0, "caught": 5, "named": 5}
