"""What profiles add up to together. They reach the engine only through `store`."""

from collections import Counter
from dataclasses import replace
from itertools import permutations

import pytest

from support import pprof, pyroscope
from support.answers import Store, paths
from support.model import NOON, SECOND, Profile, Sample, cpu_profile
from support.pods import Pods, heap, locks

MINUTE = 60 * SECOND
GO = {"service.name": "go"}
UNLOCK, LOCK = "main;sync.(*Mutex).Unlock", "main;sync.(*Mutex).Lock"
NO_PERIOD = {"period_type": ("", ""), "period": 0}
GRAFANA_TYPES = {
    "cpu": pyroscope.CPU,
    "alloc": "memory:alloc_space:bytes:space:bytes",
    "inuse": "memory:inuse_space:bytes:space:bytes",
    "mutex": "mutex:delay:nanoseconds:contentions:count",
    "block": "block:delay:nanoseconds:contentions:count",
}


@pytest.fixture
def store(server):
    return Store(server)


def close(expected, type):
    """A mean is rounded, stack by stack."""
    return pytest.approx(expected, abs=4 if type == "inuse" else 0, rel=0)


def exported(store, **options):
    """{stack: value} of the last column of a pprof export."""
    response = store.get("export", format="pprof", **options)
    if response.status != 200:
        assert "nothing matches" in response.json()["error"]
        return {}
    _, values = pprof.meaning(response.body)
    last = max((column for _, _, column in values), default=0)

    def name(location):
        ((function,),) = dict(location)["line"]
        return dict(function[1])["name"]

    return {
        ";".join(map(name, reversed(stack))): value
        for (stack, _, column), value in values.items()
        if column == last
    }


def assert_reports_agree(store, pods, type, start, end, service=None):
    noon = NOON // SECOND
    options = {"type": type, "start": noon + start, "to": noon + end}
    options |= {"select": f"service_name={service}"} if service else {}

    def truth(key=lambda fact, stack: stack, start=start, end=end):
        return pods.truth(type, start, end, key, service)

    assert store.folded(**options) == close(truth(), type)
    selves = {name: own for name, (own, _) in store.top(**options).items() if own}
    assert selves == close(truth(lambda fact, stack: stack.split(";")[-1]), type)
    assert store.groups("k8s.pod.name", **options) == close(truth(lambda f, _: f.pod), type)
    tree = paths(store.ask("tree", nodes=0, **options))
    assert {";".join(p): own for p, (own, _) in tree.items() if own} == close(truth(), type)
    assert exported(store, **options) == close(truth(), type)

    timeline = store.ask("timeline", by="service.name", step="50s", **options)
    first = int(timeline["start"]) // SECOND - noon
    assert {series["values"][0] for series in timeline["series"]} == {
        *truth(lambda fact, _: fact.service)
    }
    for series in timeline["series"]:
        edges = [first + 50 * n for n in range(len(series["points"]))]
        buckets = [truth(lambda f, _: f.service, max(at, start), min(at + 50, end)) for at in edges]
        assert series["points"] == close([b.get(series["values"][0], 0) for b in buckets], type)

    if type in GRAFANA_TYPES:
        asked = {
            "profileTypeID": GRAFANA_TYPES[type],
            "labelSelector": f'{{service_name=~"{service or ".*"}"}}',
            "start": (noon + start) * 1000,
            "end": (noon + end) * 1000 - 1,
        }
        graph = pyroscope.call(store.server, "SelectMergeStacktraces", **asked)["flamegraph"]
        assert pyroscope.stacks_of(graph) == close(truth(), type)


@pytest.mark.parametrize("seed", [1, 2])
def test_every_report_agrees_with_the_pods(store, seed):
    pods = Pods(seed)
    for request in pods.requests():
        store.load(request)
    for type in ["cpu", "alloc", "inuse", "lock", "mutex", "block"]:
        assert store.folded(type=type) == close(pods.truth(type), type)
        for _ in range(4 if type == "inuse" else 1):
            service = pods.rng.choice([None, "api", "batch"])
            assert_reports_agree(store, pods, type, *pods.random_range(), service)


def snapshot(resource, value, minute, **settings):
    usual = {"sample_type": ("inuse_space", "bytes"), "duration": 0} | NO_PERIOD
    time = NOON + int(minute * MINUTE)
    return Profile([Sample("hold", [value])], resource, time=time, **usual | settings)


def total(store, **options):
    return store.ask("top", **options)["total"]


def test_a_lone_snapshot_lives_for_its_services_interval_or_a_minute(store):
    steady = [snapshot({"service.name": "a", "pod": 1}, 100, 10 * n) for n in range(4)]
    lone = [snapshot({"service.name": name, "pod": 2}, 4000, 0) for name in "ab"]
    store.load(steady, lone)
    assert store.groups("service_name") == {"a": 100 + 4000 * 10 / 40, "b": 4000 * 1 / 40}


def test_a_range_between_snapshots_has_what_was_alive(store):
    hours = [
        snapshot({"pod": n}, 100 * (hour + 1), 60 * hour + n) for hour in range(3) for n in (0, 9)
    ]
    store.load(hours)
    between = {"start": (NOON + 100 * MINUTE) // SECOND, "to": (NOON + 101 * MINUTE) // SECOND}
    assert total(store, type="inuse", **between) == 400
    assert store.ask("top", type="inuse", start=(NOON + 190 * MINUTE) // SECOND)["empty"]


def test_snapshots_of_many_pods_that_replace_each_other(store):
    """More than one epoch of the store, which the time index then holds."""
    store.load([snapshot({"pod": n // 60}, 100 + 50 * (n // 60 % 2), n) for n in range(40 * 60)])
    assert total(store) == 125
    (series,) = store.ask("timeline", step="1h")["series"]
    assert series["points"] == [100, 150] * 20


def test_processes_of_one_resource_add_up_but_comments_make_none(store):
    store.load(
        [
            snapshot(GO, 100, n, attributes={"process.pid": pid, "pprof.profile.comment": [str(n)]})
            for n in range(3)
            for pid in range(4)
        ]
    )
    assert total(store) == 400


def test_a_heap_difference_is_left_out_beside_snapshots(store):
    store.load(heap(GO, NOON + MINUTE, {"a": 900}, {"a": 200}, duration=5 * SECOND))
    answer = store.ask("top", type="inuse")
    assert (answer["total"], answer["averaged"]) == (200, False)

    store.load(heap(GO, NOON, {"a": 100_000}, {"a": 500}))
    assert total(store, type="inuse") == 500
    assert "left out 1 profile, such as inuse_space of go" in store.notes(type="inuse")
    assert exported(store) == {"a": 500}


def test_what_came_through_pyroscope_is_never_cumulative(store):
    named = {"attributes": {"__name__": "memory"}}
    for n, duration in enumerate([0, 0, 10 * SECOND]):
        store.load(heap(GO, NOON + n * MINUTE, {"a": 100 * (n + 1)}, {"a": 500}, duration, **named))
    assert (total(store, type="alloc"), total(store, type="inuse")) == (600, 500)


def test_dumps_that_share_a_start_count_their_increase_in_any_order(store):
    events = [NOON + second * SECOND for second in (1, 2, 11, 21, 22, 23)]
    for number, order in enumerate(permutations([(10, 2), (20, 3), (30, 6)])):
        for seconds, count in order:
            duration = {"duration": seconds * SECOND}
            timed = Profile([Sample("a", [], events[:count])], {"service.name": f"t{number}"})
            store.load(
                [cpu_profile({"a": count}, f"v{number}", **duration), replace(timed, **duration)]
            )
    assert Counter(store.groups("service_name", unit="count").values()) == {6: 12}
    assert total(store, start=NOON // SECOND + 10, unit="count") == 4 * 6
    assert store.notes() == ""


def test_profiles_that_share_a_start_but_do_not_grow_are_added(store):
    store.load([cpu_profile({"a": 5, "b": 1}), cpu_profile({"a": 9}, duration=20 * SECOND)])
    assert total(store, unit="count") == 15


def test_lock_is_the_mutex_profile_where_a_process_has_both(store):
    other = {"service.name": "other"}
    store.load(locks(GO, NOON, {LOCK: 12_000}), locks(other, NOON, {LOCK: 5000}))
    store.load(locks(GO, NOON + 1, {UNLOCK: 11_000}), locks(other, NOON + 1, {}))
    totals = {name: total(store, type=name) for name in ("lock", "delay", "mutex", "block")}
    assert totals == {"lock": 16_000, "delay": 16_000, "mutex": 11_000, "block": 17_000}
    assert "see it with type block" in store.notes(type="lock")
    assert exported(store, select="service_name=go") == {UNLOCK: 11_000}
    assert {"lock", "block"} < {row["name"] for row in store.ask("types")["rows"]}


def test_java_waits_on_monitors_and_while_parked_are_added(store):
    for name in "mutex", "block":
        settings = {"period_type": (name, "count"), "attributes": {"__name__": name}}
        store.load(locks(GO, NOON, {"main;wait": 3000}, **settings))
    assert total(store, type="lock") == 6000


def test_units_convert_and_periods_apply_only_to_clocks(store):
    def of(service, kind, value, **settings):
        return cpu_profile({"a": value}, service, sample_type=kind, **settings)

    store.load(
        [
            of("a", ("alloc_space", "bytes"), 2048),
            of("b", ("alloc_space", "kilobytes"), 4),
            of("c", ("alloc_space", "MiBy"), 1),
            of("a", ("wall", "milliseconds"), 1500),
            of("b", ("wall", "seconds"), 2),
            of("a", ("exception", "count"), 7),
            of("a", ("samples", "count"), 3),
            of("b", ("samples", "count"), 50, period_type=("", "milliseconds"), period=10**9),
        ]
    )
    assert total(store, type="alloc") == 2048 + 4096 + 2**20
    assert total(store, type="wall") == 3_500_000_000
    assert total(store, type="wall", unit="milliseconds") == 3500
    assert total(store, type="exception") == 7
    assert (total(store, type="cpu"), total(store, select="service_name=b", type="cpu")) == (
        3 * 10**7,
        50,
    )


def test_an_absurd_series_spoils_no_other(store):
    absurd = {"service.name": "absurd"}
    store.load([cpu_profile({"a": 3}), cpu_profile({"b": 2**62}, "absurd")])
    store.load(
        [
            snapshot(resource, value, n)
            for n in range(3)
            for resource, value in [(GO, 7), (absurd, 2**62)]
        ]
    )
    for type, expected in [("cpu", {"a": 30_000_000}), ("inuse", {"hold": 7})]:
        assert store.folded(type=type) == expected
        assert store.top(type=type) == {name: (value, value) for name, value in expected.items()}
        assert exported(store, type=type, unit=store.ask("top", type=type)["unit"]) == expected
        for report in "top", "tree", "timeline":
            assert total(store, type=type) == sum(expected.values())
            assert "too large to add, such as" in store.notes(report, type=type)


def test_only_a_count_and_its_amount_are_one_measurement(store):
    def of(kind, value, **attributes):
        return cpu_profile({"a": value}, sample_type=kind, attributes=attributes)

    lesser = {"profstore.secondary": "true"}
    store.load(
        [
            of(("samples", "count"), 1, pid=1),
            of(("samples", "count"), 999, pid=2),
            of(("cpu", "nanoseconds"), 2, pid=2),
            of(("cpu-time", "nanoseconds"), 999, pid=3, **lesser),
            of(("samples", "count"), 4, pid=3),
            of(("allocations", "bytes"), 1000),
            of(("allocations", "count"), 999),
            of(("malloc", "bytes"), 9000),
            of(("alloc_in_new_tlab_bytes", "bytes"), 30),
            of(("alloc_in_new_tlab_objects", "count"), 999),
            of(("alloc_outside_tlab_bytes", "bytes"), 500),
        ]
    )
    assert store.groups("pid", type="cpu") == {"1": 10**7, "2": 2, "3": 4 * 10**7}
    assert (total(store, type="alloc"), store.notes(type="alloc")) == (10_530, "")
