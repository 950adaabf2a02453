"""What findings reports and what it must not. tests/suites/detection measures how often."""

import random
from itertools import pairwise
from urllib.parse import parse_qsl, urlsplit

import pytest

from support import services, summaries
from support.answers import Store
from support.model import NOON, SECOND, Line, Location, Mapping, Profile, Sample
from support.services import HOUR, MINUTE
from support.synthetic import ALLOC, CPU, GOROUTINES, INUSE, Recording, poisson

RANGE = {"to": NOON // SECOND + 2 * 86_400}
# Samples of a minute at 100 Hz, for one core in all.
OLD = {
    "main;serve;list": 300,
    "main;serve;list;query;scan": 1500,
    "main;serve;list;render": 600,
    "main;serve;list;render;runtime.mallocgc": 300,
    "main;serve;save;check": 900,
    "main;serve;save;check;runtime.mallocgc": 300,
    "main;serve;save;write": 1200,
    "main;serve;login;hash": 600,
    "timers;tick": 300,
}


@pytest.fixture
def store(server):
    return Store(server)


def record(plan, minutes=range(-30, 30), pods=4, kind=CPU, recording=None, seed=1, **labels):
    """`plan(pod, minute)` gives a version, or None, and the mean counts."""
    rng, recording = random.Random(seed), recording or Recording()
    for minute in minutes:
        for pod in range(pods):
            version, means = plan(pod, minute)
            resource = {"service.name": "api", "pod": str(pod)} | labels
            resource |= {"service.version": version} if version else {}
            counts = {stack: poisson(rng, mean) for stack, mean in means.items()}
            recording.add(resource, counts, NOON + minute * MINUTE, MINUTE, kind)
    return recording


def deploy(new, old=OLD):
    return lambda pod, minute: ("2", new) if minute >= pod else ("1", old)


def rows(store, recording=None, **options):
    store.load(*recording.requests() if recording else [])
    return store.ask("findings", **RANGE | options)["rows"]


def found(store, recording=None, **options):
    return [(row["kind"], row["function"]) for row in rows(store, recording, **options)]


def scaled(factor, part="", counts=OLD):
    return {stack: n * factor if part in stack else n for stack, n in counts.items()}


def renamed(old, new, counts=OLD):
    moved = {}
    for stack, n in counts.items():
        moved[stack.replace(old, new)] = moved.get(stack.replace(old, new), 0) + n
    return moved


def test_a_regression_with_its_figures_and_link(store, db):
    (row,) = rows(store, record(deploy(scaled(1.2, "scan"))))
    assert row == row | {
        "kind": "regression",
        "service_name": "api",
        "function": "scan",
        "stack": "main;serve;list;query;scan",
        "type": "cpu",
        "time": NOON,
        "base_version": "1",
        "version": "2",
        "unit": "cores",
        "before": pytest.approx(1, rel=0.02),
        "after": pytest.approx(1.2, rel=0.02),
        "points": pytest.approx(5, rel=0.1),
    }
    link = dict(parse_qsl(urlsplit(row["link"]).query))
    assert (link.pop("view"), link.pop("function")) == ("compare", "scan")
    assert store.ask("diff", **link)["rows"][0]["function"] == "scan"
    assert store.ask("deploys")["rows"] == [
        {k: row[k] for k in ("service_name", "environment", "time", "base_version", "version")}
    ]
    assert rows(store, start=NOON // SECOND + 600) == rows(store, select="service_name=web") == []
    assert store.ask("findings")["rows"] == []

    query = f'SELECT kind, function FROM findings WHERE "to" = {RANGE["to"]}'
    assert db.run("sql", "--format=csv", query).stdout.split() == [
        "kind,function",
        "regression,scan",
    ]
    assert db.run("findings", f"--to={RANGE['to']}", "--format=json").json() == [row]


UP, DOWN = "regression", "improvement"
CHANGES = {
    "nothing": (OLD, []),
    "more load": (scaled(3), []),
    "more load, and the same background": (scaled(2, "main"), []),
    "a rename": (renamed("render", "draw"), []),
    "a rename of all": ({s.replace(";", ";v2."): n for s, n in OLD.items()}, []),
    "inlining": (renamed(";query;scan", ""), []),
    "less inlining": (renamed("save;write", "save;write;flush"), []),
    "inlining at one call": (renamed("check;runtime.mallocgc", "check"), []),
    "less inlining, of a part that calls the same": (
        scaled(0.5, "check;", scaled(0.8, "check"))
        | {"main;serve;save;check;part": 180, "main;serve;save;check;part;runtime.mallocgc": 180},
        [],
    ),
    "an improvement": (scaled(0.5, "write"), [(DOWN, "write")]),
    "a function that dwarfs the rest": (scaled(30, "hash"), [(UP, "hash")]),
    "a slower library": (scaled(1.5, "mallocgc"), [(UP, "runtime.mallocgc")]),
    "a function that is called more": (scaled(1.5, "render"), [(UP, "render")]),
    "two causes": (scaled(1.2, "scan", scaled(1.2, "hash")), [(UP, "scan"), (UP, "hash")]),
    "one up and one down": (
        scaled(1.3, "scan", scaled(0.8, "write")),
        [(UP, "scan"), (DOWN, "write")],
    ),
    "new code that calls a library": (
        OLD | {"main;serve;save;audit;crypto/sha256.Sum256;crypto/sha256.block": 100},
        [(UP, "audit")],
    ),
    "new code that calls old": (
        OLD | {f"main;serve;save;audit;{name}": 100 for name in ("hash", "scan", "render")},
        [(UP, "audit")],
    ),
    "a slower replacement": (scaled(2, "scrypt", renamed("hash", "scrypt")), [(UP, "scrypt")]),
}


def test_recursive_callers_share_one_finding(store):
    walks = {"main;walk;node;walk;block;walk;call;walk;lint": 300, "main;walk;node": 900}
    walks |= {"main;walk;node;walk;block": 700, "main;walk;node;walk;block;walk;call": 500}
    old = OLD | walks
    assert found(store, record(deploy(scaled(2, "walk;lint", old), old))) == [(UP, "lint")]


def test_one_cause_is_one_finding(store):
    recording = Recording()
    for name, (new, _) in CHANGES.items():
        record(deploy(new), recording=recording, **{"service.name": name})
    outcome = {name: [] for name in CHANGES}
    for row in rows(store, recording, limit=0):
        outcome[row["service_name"]].append((row["kind"], row["function"]))
    assert outcome == {name: expected for name, (_, expected) in CHANGES.items()}


WORSE = scaled(1.5, "hash")
COURSES = {
    "a canary": (lambda p, m: ("2", WORSE) if p == 0 and m >= 0 else ("1", OLD), [(UP, 0)]),
    "a canary from the start": (lambda p, m: ("1", OLD) if p else ("2", WORSE), [(UP, -90)]),
    "a rollback": (
        lambda p, m: ("2", WORSE) if 0 <= m < 40 else ("1", OLD),
        [(UP, 0), (DOWN, 40)],
    ),
    "a warm-up": (lambda p, m: ("2" if m >= 0 else "1", WORSE if 0 <= m < 8 else OLD), []),
    "a step": (lambda p, m: (None, WORSE if m >= 20 else OLD), [(UP, 20)]),
    "a step down": (lambda p, m: ("1", OLD if m >= -30 else WORSE), [(DOWN, -30)]),
    "a burst": (lambda p, m: (None, WORSE if 0 <= m < 30 else OLD), []),
    "a burst at the end": (lambda p, m: (None, WORSE if m >= 82 else OLD), []),
    "a recurring job": (lambda p, m: (None, WORSE if m % 60 < 30 else OLD), []),
    "another mix of requests": (lambda p, m: (None, scaled(1.5, "save") if m >= 0 else OLD), []),
}


def test_when_things_change(store):
    recording = Recording()
    for name, (plan, _) in COURSES.items():
        record(plan, range(-90, 90), 2, recording=recording, **{"service.name": name})
    outcome = {name: [] for name in COURSES}
    for row in sorted(rows(store, recording, limit=0), key=lambda row: row["time"]):
        assert row["function"] == "hash", row
        outcome[row["service_name"]].append((row["kind"], (row["time"] - NOON) / MINUTE))
    assert outcome == {
        name: [(kind, pytest.approx(minute, abs=3)) for kind, minute in expected]
        for name, (_, expected) in COURSES.items()
    }


def test_allocations_and_locks_are_ranked_with_cpu(store):
    recording = record(deploy(WORSE))
    record(deploy(scaled(3, "scan")), kind=ALLOC, recording=recording)
    record(deploy(scaled(9, "write")), kind=("delay", *CPU[1:]), recording=recording)
    assert [(r["type"], r["function"], r["unit"]) for r in rows(store, recording)] == [
        ("lock", "write", "cores"),
        ("cpu", "hash", "cores"),
        ("alloc", "scan", "bytes/s"),
    ]
    assert found(store, type="alloc") == [(UP, "scan")]


def test_environments_are_not_compared_with_each_other(store):
    recording = record(lambda p, m: ("1", OLD), **{"deployment.environment.name": "prod"})
    staging = {"deployment.environment.name": "staging"}
    record(lambda p, m: ("2", WORSE), range(30), recording=recording, **staging)
    assert found(store, recording) == []


@pytest.mark.parametrize("restarts_in_place", [False, True])
def test_a_new_build_of_the_main_program_is_a_deploy(store, restarts_in_place):
    def profile(minute):
        build, counts = ("bb", WORSE) if minute >= 0 else ("aa", OLD)
        mapping = Mapping("/app", attributes={"process.executable.build_id.gnu": build})
        samples = [
            Sample([Location([Line(f)], 1, mapping) for f in reversed(stack.split(";"))], [int(n)])
            for stack, n in counts.items()
        ]
        resource = {"container.image.tag": "latest", "id": "" if restarts_in_place else build}
        return Profile(samples, resource, time=NOON + minute * MINUTE, duration=MINUTE)

    (row,) = rows(store.load([profile(minute) for minute in range(-13, 8)]))
    assert [row[k] for k in ("function", "time", "base_version", "version")] == [
        "hash",
        NOON,
        "aa",
        "bb",
    ]


HEAPS = {
    "steady": (lambda hour: 100, False),
    "a leak": (lambda hour: 10 * hour, True),
    "a leak after a warm-up": (lambda hour: min(200 * hour, 300) + 10 * hour, True),
    "a leak that begins late": (lambda hour: 30 * max(hour - 14, 0), True),
    "a cache": (lambda hour: 300 * (1 - 0.8**hour), False),
    "a cache that is full late": (lambda hour: 15 * min(hour, 19), False),
    "a sawtooth": (lambda hour: 100 * (hour % 0.51), False),
    "a slow sawtooth": (lambda hour: 30 * (hour % 12), False),
    "one jump": (lambda hour: 300 * (hour > 12), False),
}


def test_leaks(store):
    recording = Recording()
    for name, (held, _) in HEAPS.items():
        for n in range(24 * 12):
            counts = {"main;base": 1000, "main;keep;bytes.growSlice": round(held(n / 12))}
            recording.add({"service.name": name}, counts, NOON + n * 5 * MINUTE, 0, INUSE)
    leaks = {row["service_name"]: row for row in rows(store, recording)}
    assert leaks.keys() == {name for name, (_, is_leak) in HEAPS.items() if is_leak}
    assert leaks["a leak"] == leaks["a leak"] | {
        "kind": "leak",
        "function": "keep",
        "stack": "main;keep",
        "unit": "bytes",
        "rate": pytest.approx(10 * INUSE[2], rel=0.01),
    }


def test_a_leak_on_the_last_day_of_a_week_as_the_interval_changes(store):
    recording = Recording()
    for time in [*range(-167 * HOUR, -HOUR, HOUR), *range(-HOUR, 0, 15 * SECOND)]:
        counts = {"main;base": 1000, "main;keep": 100 + round(10 * max(time / HOUR + 24, 0))}
        recording.add({}, counts, NOON + time, 0, INUSE)
    (row,) = rows(store, recording, to=NOON // SECOND)
    assert (row["function"], row["rate"]) == ("keep", pytest.approx(10 * INUSE[2], rel=0.1))
    assert (row["time"] - NOON) / HOUR == pytest.approx(-24, abs=9)


def test_goroutines_leak_within_lives_and_more_pods_are_no_leak(store):
    recording = Recording()
    for minute in range(120):
        counts = {"worker;runtime.gopark": 50, "watch;runtime.gopark": minute % 40}
        labels = {"service.name": "leaky", "pod": str(minute // 40)}
        recording.add(labels, counts, NOON + minute * MINUTE, 0, GOROUTINES)
        for pod in range(minute // 10 + 1):
            labels = {"service.name": "growing", "pod": str(pod)}
            recording.add(labels, {"worker": 50}, NOON + minute * MINUTE, 0, GOROUTINES)
    (row,) = rows(store, recording)
    assert (row["service_name"], row["function"]) == ("leaky", "watch")
    assert row["rate"] == pytest.approx(60)


def test_memory_that_rises_with_the_load_is_no_leak(store):
    recording = Recording()
    for n in range(60):
        time, load = NOON + n * 5 * MINUTE, 1 + n / 30
        recording.add({}, {"requests": round(500 * load)}, time, 0, INUSE)
        recording.add({}, {"serve": round(500 * load)}, time)
    assert found(store, recording) == []


def test_a_small_change_in_a_noisy_fleet(store):
    recording = Recording()
    guilty = services.record_deploy(recording, 0, 0.005, before=HOUR)
    services.record_deploy(recording, 1, 0, before=HOUR)
    assert found(store, recording) == [(UP, guilty)]


def test_another_way_of_sampling_is_no_change(store):
    recording, rng = Recording(), random.Random(2)
    usual = OLD | {f"main;serve;rare{n}": 25 for n in range(12)}
    for minute in range(-40, 40):
        is_after = minute >= 0
        # No period is stated, and at last there are 10 samples a minute where there were 6,000.
        worth = 600 if is_after else 1
        sizes = {stack: poisson(rng, mean / worth) * worth * 2**19 for stack, mean in usual.items()}
        labels = {"service.name": "coarser", "service.version": str(1 + is_after)}
        recording.add(labels, sizes, NOON + minute * MINUTE, MINUTE, (*ALLOC[:2], 1))

        # The profiler allocates the same for each profile, and there are now six times as many.
        parts = 6 if is_after else 1
        for part in range(parts):
            counts = {stack: poisson(rng, mean / parts) for stack, mean in OLD.items()}
            counts["runtime/pprof.StartCPUProfile"] = 30
            start = NOON + minute * MINUTE + part * MINUTE // parts
            shorter = labels | {"service.name": "shorter"}
            recording.add(shorter, counts, start, MINUTE // parts, ALLOC)
    assert found(store, recording) == []


def test_what_a_server_remembers_follows_the_profiles(store, db):
    store.load(*record(deploy(WORSE), pods=1).requests())
    first = rows(store)
    assert ([row["function"] for row in first], rows(store)) == (["hash"], first)

    late = record(deploy(scaled(2, "scan")), pods=1, host="late")
    assert found(store, late) == [(UP, "scan"), (UP, "hash")]
    db.run("delete", "--select", "host=late")
    assert rows(store) == first


@pytest.mark.parametrize("pace", [10, 1])
def test_summaries_hide_no_change(store, pace):
    """Those of a profile in ten minutes keep every stack. At one a minute, they keep too few."""
    plans = {
        "deploy": deploy(scaled(1.2, "hash")),
        "step": lambda pod, minute: (None, WORSE if minute >= 0 else OLD),
        "quiet": deploy(OLD),
    }
    # A pause ends a block, so that each side of the deploy has three.
    for first, end in pairwise([-420, -30, 30, 360]):
        recording = Recording()
        for name, plan in plans.items():
            minutes = range(first, end, pace)
            record(plan, minutes, 1, recording=recording, seed=first, **{"service.name": name})
        summaries.summarized(store.load(*recording.requests()).server)
    outcome = [(row["service_name"], row["function"]) for row in rows(store)]
    assert outcome == [("step", "hash"), ("deploy", "hash")]


def test_history_answers_where_the_samples_are_gone(db, serve):
    recording, start = Recording(), summaries.hours_ago(6)
    for minute in range(240):
        version, counts = ("2", WORSE) if minute >= 120 else ("1", OLD)
        whole = {stack: int(n) for stack, n in counts.items()}
        recording.add({"service.version": version}, whole, start + minute * MINUTE, MINUTE)
    recording.store(db)
    store = summaries.expired(serve("--history", "365d", *summaries.AT_ONCE))
    (row,) = store.ask("findings", estimate="true")["rows"]
    assert (row["function"], row["points"]) == ("hash", pytest.approx(5, rel=0.1))
