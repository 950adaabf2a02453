"""Estimates against the exact answers of the same store, whose samples are all still there."""

import math
import random
from collections import Counter

import pytest

from support.answers import Store, paths
from support.model import NOON, SECOND, Line, Location, Mapping, Profile, Sample, cpu_profile
from support.pods import Pods
from support.product import Database, Server, wait_until
from support.summaries import (
    DAY,
    HOUR,
    MINUTE,
    Tally,
    compare,
    generate,
    random_question,
    status,
    summarized,
)

ALWAYS = {"estimate": "always"}
# Minutes that straddle an hour and a day, and lie in the same and in different longer periods.
ENDS = [NOON + t for t in (30 * SECOND, 20 * MINUTE, 3 * HOUR, 12 * HOUR + 20 * SECOND, 3 * DAY)]
ENDS += [NOON + 40 * DAY]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    db = Database(tmp_path_factory.mktemp("summaries") / "profstore.db")
    db.run("import", "-", stdin=b"".join(generate(end, events=80) for end in ENDS))
    with Server(db) as server:
        store = summarized(server)
        wait_until(lambda: db.value("SELECT count(*) FROM _summary_blocks WHERE parent = 0") == 2)
        yield store


def test_random_questions(fleet):
    rng, tally = random.Random(17), Tally()
    times = [end + rng.randrange(-90 * SECOND, 30 * SECOND) for end in ENDS for _ in range(3)]
    for _ in range(40):
        options, is_exact = random_question(rng, times)
        compare(tally, fleet.ask("top", **options), fleet.ask("top", **options, **ALWAYS), is_exact)
    tally.assert_sound()


def test_frames_are_far_closer_than_chance_would_have_them(fleet):
    """3,800 independent picks would be off by about 2 points somewhere."""
    exact, estimate = (fleet.ask("tree", nodes=0, **more) for more in ({}, ALWAYS))
    ours, theirs = paths(estimate), paths(exact)
    worst = max(abs(ours.get(path, (0, 0))[1] - total) for path, (_, total) in theirs.items())

    assert estimate["total"] == exact["total"] and ours.keys() <= theirs.keys()
    assert 0 < 100 * worst / exact["total"] < 0.25 < estimate["margin"]


def test_functions_are_far_closer_than_chance_would_have_them(serve, db):
    """By chance, 840 picks would have a function with 5% off by 0.75 points."""
    rng = random.Random(4)
    leaves = [f"leaf{rng.randrange(20)}" for _ in range(20000)]
    db.load([cpu_profile({f"f{i // 100};g{i % 100};{leaf}": 1 for i, leaf in enumerate(leaves)})])
    rows = summarized(serve()).ask("top", limit=20, **ALWAYS)["rows"]
    errors = [row["self_percent"] - leaves.count(row["function"]) / 200 for row in rows]

    assert 0 < math.hypot(*errors) / math.sqrt(20) < 0.4


def test_a_range_that_cuts_a_busy_minute(serve, db):
    """Summaries stand for its whole ten seconds, and the samples of the rest are read."""
    db.run("import", "-", stdin=generate(NOON + 55 * SECOND, seconds=50, events=150))
    store = summarized(serve())
    for start, end, is_estimate in [(13, 47, True), (20, 30, True), (21, 38, False)]:
        times = {"start": NOON + start * SECOND, "to": NOON + end * SECOND, "nodes": 0}
        exact, estimate = (store.ask("tree", **times, **more) for more in ({}, ALWAYS))
        ours, theirs = paths(estimate), paths(exact)
        worst = max(abs(ours.get(path, (0, 0))[1] - total) for path, (_, total) in theirs.items())

        assert estimate["total"] == exact["total"] and ours.keys() <= theirs.keys()
        assert (estimate["margin"] > 0) == (worst > 0) == is_estimate
        assert 100 * worst / exact["total"] <= estimate["margin"] / 2


def test_rare_stacks_beside_large_summaries_are_thinned(serve, db):
    db.load([cpu_profile({f"old;f{i}": 1000 + i for i in range(2000)})])
    store = summarized(serve())
    counts = {f"new;g{i % 2};h{i}": 1 + i % 2 for i in range(2000)}
    db.load([cpu_profile(counts, time=NOON + 40000 * DAY)])
    exact, estimate = (store.top(focus="^new$", **more) for more in ({}, ALWAYS))

    assert estimate["new"] == exact["new"] and len(estimate) < len(exact) / 4
    assert estimate["g1"][1] == pytest.approx(exact["g1"][1], rel=0.2)


def test_only_exact_answers_and_those_by_line_have_lines(serve, db):
    """Line 9 is the heaviest only if the two builds count together."""
    for build in ("a", "b"):
        binary = Mapping("app", attributes={"process.executable.build_id.gnu": build})
        counts = {7 if build == "a" else 8: 3000, 9: 2000}
        callers = [(Location([Line("main", "m.go", n)], mapping=binary), n) for n in counts]
        samples = [
            Sample([Location([Line(f"f{i}")]), caller], [1])
            for caller, line in callers
            for i in range(counts[line])
        ]
        db.load([Profile(samples, {"service.name": "api"})])
    store = summarized(serve())

    def heaviest(**options):
        row = store.ask("top", sort="total", **options)["rows"][0]
        return row["file"], row["line"], round(row["total_percent"], -1)

    for _ in range(2):  # each leaves its frames in the cache for the next
        assert heaviest(**ALWAYS) == ("m.go", None, 100)
        assert heaviest() == ("m.go", 9, 100)
        assert heaviest(granularity="line", **ALWAYS) == ("m.go", 9, 40)


def test_what_is_cheap_or_needs_no_stacks_stays_exact(fleet):
    assert fleet.ask("top", estimate="true") == fleet.ask("top")
    for report, options in [("top", {"by": "host.name"}), ("timeline", {"by": "service_name"})]:
        assert fleet.ask(report, **options, **ALWAYS) == fleet.ask(report, **options)
    for report in ("profiles", "heatmap", "attributes"):
        assert fleet.ask(report, **ALWAYS) == fleet.ask(report)


def test_a_timeline_of_one_function(fleet):
    options = {"function": "handleList", "step": "1d"}
    exact, estimate = (fleet.ask("timeline", **options, **more) for more in ({}, ALWAYS))
    pairs = list(zip(*(each["series"][0]["points"] for each in (exact, estimate)), strict=True))

    assert estimate["margin"] > 0 and sum(ours > 0 for ours, _ in pairs) == 4
    assert all(abs(a - b) <= exact["total"] * 2 * estimate["margin"] / 100 for a, b in pairs)


def test_exports_have_the_exact_total_and_say_their_margin(fleet):
    db, total = fleet.server.db, fleet.ask("top")["total"]
    folded = db.run("export", "--format", "folded", "--estimate=always")
    merged = db.run("export", "--format", "pprof", "--estimate=always")
    copy = Database(db.path.with_name("copy.db"))
    copy.run("import", "-", stdin=merged.data)

    assert sum(int(line.rsplit(" ", 1)[1]) for line in folded.stdout.splitlines()) == total
    assert copy.value("SELECT sum(total_ns) FROM profiles") == total
    assert "margin" in folded.stderr and "margin" in merged.stderr


def test_sql_takes_estimates_only_when_asked(fleet):
    query = "SELECT count(*) AS n, sum(self) AS total, notes FROM top {}"
    (exact,), (estimate,) = (
        fleet.server.db.run("sql", "--format", "json", query.format(where)).json()
        for where in ("", "WHERE estimate = 'always'")
    )

    assert estimate["total"] == exact["total"] and estimate["n"] < exact["n"]
    assert "margin" in str(estimate["notes"]) and "margin" not in str(exact["notes"])


def test_a_diff_finds_nothing_in_the_error_of_its_estimates(fleet):
    """Both sides are the same samples, through summaries of different levels."""
    sides = {"base-from": NOON - HOUR, "base-to": NOON + DAY, "start": NOON - DAY, "to": NOON + DAY}
    diff = fleet.ask("diff", limit=0, **sides, **ALWAYS)

    assert diff["margin"] > 0 and diff["base"]["margin"] > 0
    assert not [row for row in diff["rows"] if row["significant"]]


def test_a_diff_of_estimates_finds_a_steady_change_but_no_burst(serve, db):
    rng = random.Random(6)

    def minute(number):
        counts = {f"main;f{i % 20};g{i}": rng.randrange(1, 9) for i in range(300)}
        counts["main;steady"] = 100 if number < 20 else 300
        counts["main;burst"] = 4000 if number == 30 else 100
        return cpu_profile(counts, time=NOON + number * 3 * HOUR)

    db.load([minute(number) for number in range(40)])
    sides = {"base-from": NOON, "start": NOON + 60 * HOUR}
    diff = summarized(serve()).ask("diff", limit=2, **sides, **ALWAYS)

    assert diff["margin"] > 0
    assert {row["function"]: row["significant"] for row in diff["rows"]} == {
        "steady": True,
        "burst": False,
    }


def test_late_data_and_deletions_are_caught_up_with(serve, db):
    rng, tally = random.Random(5), Tally()
    server = serve()
    times = [NOON + minutes * MINUTE for minutes in (-70, -1, 0, 1, 5, 6, 70, 200)]
    for step, end in enumerate([NOON + 6 * MINUTE, NOON + 30 * SECOND, NOON + 2 * HOUR]):
        db.run("import", "-", stdin=generate(end, seed=1))
        if step:
            db.run("delete", "--select", f'{{process.pid="1{step}00"}}')
        for wait in (False, True):
            store = summarized(server) if wait else Store(server)
            for _ in range(4):
                options, is_exact = random_question(rng, times)
                answers = [store.ask("top", **options, **more) for more in ({}, ALWAYS)]
                compare(tally, *answers, is_exact)
    tally.assert_sound()
    assert db.run("check")


def test_the_open_hour_is_not_due(serve, db):
    db.load([cpu_profile({"main": 3}, time=NOON + 40000 * DAY)])
    assert db.run("status", "--format", "json").json()["unsummarized_samples"] == 0
    db.load([cpu_profile({"main;a": 3, "main;b": 4})])
    assert db.run("status", "--format", "json").json()["unsummarized_samples"] == 3
    assert status(summarized(serve()).server)["samples"] == 3


def test_snapshots_dumps_and_siblings_mean_the_same(serve):
    pods, store = Pods(3), summarized(serve())
    for request in pods.requests():
        store.load(request)
    summarized(store.server)
    ranges = [{}] + [
        {"start": NOON + start * SECOND, "to": NOON + end * SECOND}
        for start, end in (pods.random_range() for _ in range(3))
    ]
    for kind in ("cpu", "alloc", "lock", "inuse"):
        for times in ranges:
            exact, estimate = (store.ask("top", type=kind, **times, **m) for m in ({}, ALWAYS))
            assert estimate["total"] == pytest.approx(exact["total"], abs=1), (kind, times)
            if kind != "inuse":
                assert estimate["rows"] == exact["rows"]


def test_each_sign_is_sampled_apart(serve, db):
    rng = random.Random(2)
    values = {f"main;f{i % 40};g{i}": rng.randrange(-900, 1000) for i in range(2000)}
    samples = [Sample(stack, [value]) for stack, value in values.items()]
    db.load([Profile(samples, sample_type=("change", "bytes"))])
    folded = summarized(serve()).folded(**ALWAYS)

    def by_sign(amounts):
        sums = Counter()
        for value in amounts.values():
            sums[value > 0] += value
        return sums

    assert len(folded) < 400 and by_sign(folded) == by_sign(values)
    assert all(value * values[stack] > 0 for stack, value in folded.items())
