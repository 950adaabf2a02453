"""The query engine's results. They reach it only through `store`: see support/answers.py."""

import gzip
import random
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest

from support import answers, otlp, pprof
from support.answers import Store, paths
from support.generate import TYPES, Generator
from support.model import (
    NOON,
    SECOND,
    Line,
    Location,
    Mapping,
    Profile,
    Sample,
    Scope,
    assert_same,
    cpu_profile,
)

TICK = 10_000_000
MS = SECOND // 1000


@pytest.fixture
def store(server):
    return Store(server)


def seconds(time):
    return f"{time // SECOND}.{time % SECOND:09}"


def ticks(table):
    return {name: (own // TICK, total // TICK) for name, (own, total) in table.items()}


def random_fleet(rng):
    """CPU profiles at several rates, with recursion, inlining, shared prefixes and keys that move
    between levels. Some are longer than one stored row, and so are some samples."""

    def location():
        lines = [
            Line(f"f{rng.randrange(9)}", f"s{rng.randrange(3)}.c", rng.randrange(1, 4))
            for _ in range(rng.choice([0, 1, 1, 1, 3]))
        ]
        return Location(lines, rng.randrange(1, 9), Mapping(rng.choice(["app", "libx.so"])))

    locations, stacks = [location() for _ in range(25)], [[]]
    for _ in range(60):
        top = rng.choices(locations, k=rng.randrange(1, 4))
        stacks.append(top + rng.choice(stacks)[rng.randrange(3) :])

    def labels(*keys):
        return {key: rng.choice(["a", "b", "ab", 7]) for key in keys if rng.random() < 0.5}

    def sample(time, shape):
        count = 600 if rng.random() < 0.004 else rng.choice([1, 1, 3])
        times = [time + rng.randrange(-SECOND, 11 * SECOND) for _ in range(count)]
        values = [rng.randrange(5) for _ in range(count)]
        link = rng.choice([(b"", b""), (bytes([rng.randrange(1, 4)]) * 16, rng.randbytes(8))])
        values, times = [] if shape == "times" else values, [] if shape == "values" else times
        return Sample(rng.choice(stacks), values, times, labels("thread.name", "moved"), *link)

    def profile():
        time = NOON + rng.randrange(60) * SECOND
        shapes = rng.sample(["times", "values", "both"], rng.choice([1, 1, 3]))
        return Profile(
            [sample(time, rng.choice(shapes)) for _ in range(rng.choice([0, 2, 10, 10, 300]))],
            {"service.name": f"s{rng.randrange(3)}"} | labels("zone", "moved"),
            Scope("scope", attributes=labels("moved")),
            period=rng.choice([TICK, SECOND // 19]),
            time=time,
            attributes=labels("zone"),
        )

    return [profile() for _ in range(14)]


def random_selection(rng):
    def matcher():
        key = rng.choice(["service.name", "zone", "moved", "thread.name"])
        operator = rng.choice(["=", "!=", "=~", "!~"])
        plain = ["s0", "s1"] if key == "service.name" else ["a", "7", ""]
        return key, operator, rng.choice(["a.*", ".+", "s[01]|b"] if "~" in operator else plain)

    choices = {
        "matchers": [matcher() for _ in range(rng.randint(1, 2))],
        "start": NOON + rng.randrange(30 * SECOND),
        "to": NOON + 30 * SECOND + rng.randrange(40) * SECOND,
        "trace": f"{rng.randrange(1, 4):02}" * 16,
        "focus": rng.choice(["f1", "f[23]", r"s0\.c"]),
        "ignore": rng.choice(["f4", r"\+0x1"]),
        "hide": rng.choice(["f[0-5]", "libx"]),
    }
    selection = {name: value for name, value in choices.items() if rng.random() < 0.3}
    options = dict(selection)
    if "matchers" in options:
        options["select"] = answers.selector(options.pop("matchers"))
    return selection, options | {n: seconds(options[n]) for n in ("start", "to") if n in options}


def sums(pairs):
    totals = Counter()
    for key, value in pairs:
        totals[key] += value
    return {key: value for key, value in totals.items() if value}


@pytest.mark.parametrize("seed", range(3))
def test_results_agree_with_a_naive_model(store, seed):
    rng = random.Random(seed)
    profiles = random_fleet(rng)
    store.load(profiles[:5], profiles[5:9])
    store.top()  # what this caches must not hide the late arrivals
    store.load(profiles[9:])

    for _ in range(8):
        selection, options = random_selection(rng)
        selected = list(answers.events(profiles, **selection))
        assert store.top(**options) == answers.top_of(selected), options

        for inverted in (False, True):
            whole = answers.tree_of(selected, inverted)
            assert paths(store.ask("tree", nodes=0, inverted=inverted, **options)) == whole, options
            pruned = paths(store.ask("tree", nodes=12, inverted=inverted, **options))
            kept = {path: values for path, values in pruned.items() if path[-1:] != ("other",)}
            assert kept.items() <= whole.items()
            assert len(kept) == min(12, len(whole))
            lightest = min(total for _, total in kept.values())
            assert all(total <= lightest for path, (_, total) in whole.items() if path not in kept)

        folded = sums((";".join(names) or "[no stack]", value) for names, _, _, value in selected)
        assert store.folded(**options) == folded, options

        key = rng.choice(["service.name", "zone", "moved"])
        grouped = [(str(labels.get(key, "")), time, value) for _, labels, time, value in selected]
        assert store.groups(key, **options) == sums((g or None, value) for g, _, value in grouped)

        step = rng.choice([100 * MS, 7 * SECOND, 3600 * SECOND])
        timeline = store.ask("timeline", by=key, step=f"{step}ns", **options)
        points = sums(
            ((series["values"][0], int(timeline["start"]) // step + bucket), value)
            for series in timeline["series"]
            for bucket, value in enumerate(series["points"])
        )
        assert points == sums(((g, time // step), value) for g, time, value in grouped), options

        calls = [(set(pairwise(n)), value) for n, _, _, value in selected]
        rows = store.ask("callers", function="f2", limit=0, **options)["rows"]
        for relation, side in (("caller", 0), ("callee", 1)):
            found = {row["function"]: row["total"] for row in rows if row["relation"] == relation}
            edges = ((e[side], value) for each, value in calls for e in each if e[1 - side] == "f2")
            assert found == sums(edges), options

        if "hide" not in options:
            data = store.get("export", format="otlp", **options).body
            exported = [p for request in otlp.unframe(data) for p in otlp.decode(request)]
            assert Counter(map(repr, normal(answers.events(exported)))) == Counter(
                map(repr, normal(selected))
            ), options


def normal(selected):
    return [(names, sorted(labels.items()), time, value) for names, labels, time, value in selected]


def test_recursion_counts_once_and_inlined_frames_are_in_call_order(store):
    inlined = Location([Line("inner", "a.c", 3), Line("outer", "a.c", 9)])
    native = Location([], 0x1F40, Mapping("/usr/lib/libz.so"), {"profile.frame.type": "native"})
    main = Location([Line("main", "m.c", 1)])
    store.load([Profile([Sample([native, inlined, inlined, main], [3]), Sample([main], [1])])])

    assert ticks(store.top()) == {
        "main": (1, 4),
        "outer": (0, 3),
        "inner": (0, 3),
        "libz.so+0x1f40": (3, 3),
    }
    assert list(store.folded()) == ["main", "main;outer;inner;outer;inner;libz.so+0x1f40"]
    files = {"m.c": (1, 4), "a.c": (0, 3), "/usr/lib/libz.so": (3, 3)}
    assert ticks(store.top(granularity="file")) == files
    assert ticks(store.top(granularity="line"))["inner a.c:3"] == (0, 3)

    frames = {frame.pop("name"): frame for frame in store.ask("tree")["frames"]}
    assert frames["inner"] == {
        "file": "a.c",
        "line": 3,
        "frame_type": "",
        "binary": "",
        "inlined": True,
    }
    assert frames["libz.so+0x1f40"]["frame_type"] == "native"
    (missing,) = store.ask("unsymbolized")["rows"]
    assert (missing["binary"], missing["total_percent"]) == ("/usr/lib/libz.so", 75)


def test_parts_of_a_tree(store):
    store.load([cpu_profile({"a;b;c": 1, "a;b;d": 2, "a;e;b;c": 4, "f": 8})])

    def tree(**options):
        found = paths(store.ask("tree", **options))
        return {"".join(path): total // TICK for path, (_, total) in found.items()}

    assert tree(root=["a", "b"]) == {"": 3, "a": 3, "ab": 3, "abc": 1, "abd": 2}
    assert tree(function="b") == {"": 7, "b": 7, "bc": 5, "bd": 2}
    assert tree(function="b", inverted=True) == {"": 7, "b": 7, "ba": 3, "be": 4, "bea": 4}
    assert tree(nodes=3) == {"": 15, "a": 7, "aother": 7, "f": 8}
    assert tree(root=["a", "x"]) == {"": 0}
    assert 'no selected stack has "x"' in store.notes("tree", root=["a", "x"])
    assert store.ask("top", search="^[de]$")["total"] == 6 * TICK
    assert store.ask("timeline", function="c")["total"] == 5 * TICK


def go_cpu(counts, **settings):
    """One measurement, sent as two sample types."""
    times = {stack: count * TICK for stack, count in counts.items()}
    return [
        cpu_profile(counts, "go", **settings),
        cpu_profile(times, "go", sample_type=("cpu", "nanoseconds"), **settings),
    ]


def test_each_profile_counts_by_its_own_period_and_siblings_once(store):
    counts, times = go_cpu({"work": 100})
    slow = cpu_profile({"work": 19}, "ebpf", period=SECOND // 19)
    store.load([counts, slow])
    store.groups("service_name")  # remembers the counts, whose sibling comes later
    store.load([times])
    assert store.groups("service_name")["go"] == SECOND

    answer = store.ask("top")
    assert (answer["type"], answer["unit"], answer["notes"]) == ("cpu", "nanoseconds", [])
    assert answer["total"] == SECOND + SECOND // 19 * 19
    assert store.top(type="samples", select="service_name=go") == {"work": (100, 100)}
    assert store.top(type="samples", unit="count") == {"work": (119, 119)}
    rows = store.ask("types")["rows"]
    assert {row["sample_type"]: row["profiles"] for row in rows} == {"samples": 2, "cpu": 1}

    merged = pprof.Profile.FromString(gzip.decompress(store.get("export", format="pprof").body))
    names = [merged.string_table[column.type] for column in merged.sample_type]
    totals = [sum(sample.value[i] for sample in merged.sample) for i in range(len(names))]
    assert dict(zip(names, totals, strict=True)) == {"samples": 100, "cpu": answer["total"]}


def test_units_are_never_added_together(store):
    bare = cpu_profile({"old": 7}, "bare", sample_type=("itimer", "count"), period=0)
    store.load([bare])
    assert store.ask("top")["unit"] == "count"
    assert "lack a period" in store.notes()

    store.load([cpu_profile({"new": 2})])
    assert store.top() == {"new": (2 * TICK, 2 * TICK)}
    assert "left out 1 profile that lack" in store.notes()
    assert store.top(unit="count") == {"new": (2, 2), "old": (7, 7)}

    diff = store.ask("diff", select="service_name=api", base_select="service_name=bare")
    assert (diff["unit"], diff["total"], diff["base"]["total"]) == ("count", 2, 7)


def test_the_default_type(store):
    def of(service, name, scope=None):
        settings = {"sample_type": (name, "things"), "scope": Scope(attributes=scope or {})}
        return cpu_profile(None, service, period_type=("", ""), **settings)

    named = {"pprof.scope.default_sample_type": "second"}
    ordered = {"pprof.scope.sample_type_order": [0, 1]}
    store.load(
        [of("only", "odd"), of("plain", "first"), of("plain", "second")],
        [of("named", name, named) for name in ("first", "second", "third")],
        [of("pprof", name, ordered) for name in ("first", "last")],
        [of("mixed", "first"), cpu_profile(None, "mixed")],
    )
    wanted = {"only": "odd", "plain": "first", "named": "second", "pprof": "last", "mixed": "cpu"}
    assert {s: store.ask("top", select=f"service_name={s}")["type"] for s in wanted} == wanted
    assert store.notes(select="service_name=plain") == "this is type first; there is also second"


def test_a_merged_pprof_is_filtered_and_averaged(store):
    inlined = Location([Line("inner"), Line("noise"), Line("outer")])
    stack = [Location([Line("noise")]), inlined, Location([Line("main")])]
    samples = [Sample(stack, [100], [], {"pool": "a"}), Sample("main;idle", [7])]
    store.load([replace(heap(None, "api", second), samples=samples) for second in range(3)])

    data = store.get("export", format="pprof", hide="noise", ignore="idle").body
    merged = pprof.Profile.FromString(gzip.decompress(data))
    names = {function.id: merged.string_table[function.name] for function in merged.function}
    lines = {each.id: [names[line.function_id] for line in each.line] for each in merged.location}
    (sample,) = merged.sample
    assert [lines[each] for each in sample.location_id] == [["inner", "outer"], ["main"]]
    assert (list(sample.value), merged.string_table[sample.label[0].str]) == ([100], "a")


def test_type_and_unit_are_chosen_within_the_time_range(store):
    def at(minute, **settings):
        return cpu_profile({"a": 3}, time=NOON + minute * 60 * SECOND, **settings)

    store.load([at(0), at(1, period=0), at(2, sample_type=("alloc_space", "bytes"))])
    for minute, unit in enumerate(["nanoseconds", "count", "bytes"]):
        window = {"start": NOON // SECOND + minute * 60, "to": NOON // SECOND + minute * 60 + 30}
        answer = store.ask("top", **window)
        assert (answer["unit"], answer["empty"]) == (unit, False)
        assert [(t["unit"], t["default"]) for t in store.ask("types", **window)["rows"]] == [
            (unit, True)
        ]
    assert "no sample is in that time range" in store.notes(
        start=NOON // SECOND + 30, to=NOON // SECOND + 40
    )


def heap(counts, service, second):
    settings = {"sample_type": ("inuse_space", "bytes"), "period_type": ("space", "bytes")}
    return cpu_profile(counts, service, time=NOON + second * SECOND, duration=0, **settings)


def test_snapshots_are_averaged_over_time(store):
    steady = [heap({"cache": 15_000_000}, "steady", second) for second in range(60)]
    rising = [heap({"a": 3000 * n, "b": n % 2, "c": n % 2}, "rising", 20 * n) for n in range(3)]
    store.load(steady, rising)

    answer = store.ask("top")
    assert (answer["averaged"], answer["unit"], answer["total"]) == (True, "bytes", 15_003_001)
    assert store.top() == {"cache": (15_000_000, 15_000_000), "a": (3000, 3000)}
    assert store.groups("service_name") == {"steady": 15_000_000, "rising": 3001}
    assert paths(store.ask("tree"))[()] == (0, 15_003_001)
    assert sum(store.folded().values()) == 15_003_001
    (series,) = store.ask("timeline", step="30s")["series"]
    # Each of `rising`'s three snapshots holds for 20 s.
    assert series["points"] == [15_000_000 + round(3002 / 3), 15_000_000 + round(15_002 / 3)]


def test_a_short_window_has_exactly_its_events(store):
    times = [NOON + n * 10 * MS for n in range(1000)]
    store.load([Profile([Sample("tick", [], times)]), cpu_profile({"untimed": 5})])

    window = {"start": "2026-01-01T12:00:03.1Z", "to": "2026-01-01 13:00:03.2+01:00"}
    assert ticks(store.top(**window)) == {"tick": (10, 10)}
    assert ticks(store.top(start=NOON // SECOND, to=seconds(NOON + 1))) == {
        "tick": (1, 1),
        "untimed": (5, 5),
    }
    heatmap = store.ask("heatmap")
    assert (int(heatmap["start"]), heatmap["columns"]) == (NOON, [[2 * TICK] * 50] * 10)
    assert store.ask("timeline", select='service.name="api"')["step"] == 10 * SECOND


def test_selection_by_ids(store):
    def linked(name, trace, span):
        return Sample(name, [1], [], {}, bytes([trace]) * 16, bytes([span]) * 8)

    first = Profile([linked("a", 1, 1), linked("b", 1, 2), linked("c", 2, 3), Sample("d", [1])])
    second = Profile([linked("e", 2, 4)], profile_id=b"\xab" * 16, time=NOON + 10 * SECOND)
    store.load([first, second])

    assert set(store.top(trace="01" * 16)) == {"a", "b"}
    assert set(store.top(trace=["02" * 16, "01" * 16])) == {"a", "b", "c", "e"}
    assert set(store.top(trace="01" * 16, span="02" * 8)) == {"b"}
    assert set(store.top(span=["03" * 8, "04" * 8])) == {"c", "e"}
    assert set(store.top(profile="ABABABAB-ABAB-ABAB-ABAB-ABABABABABAB")) == {"e"}
    rows = store.ask("profiles", trace=["02" * 16, "01" * 16])["rows"]
    assert [row["samples"] for row in rows] == [1, 4]
    assert set(store.top(profile=rows[1]["profile_id"])) == {"a", "b", "c", "d"}

    (request,) = otlp.unframe(store.get("export", format="otlp", span="04" * 8).body)
    assert_same(otlp.decode(request), [second])


def test_attributes_and_their_other_spelling(store):
    samples = [Sample("a", [1], [], {"thread.name": "gc"}), Sample("b", [2])]
    pod = {"k8s.pod.name": "web-1", "k8s.deployment.name": "web", "process.executable.name": "node"}
    store.load([Profile(samples, pod), Profile([replace(samples[0], values=[4])])])

    keys = [row["key"] for row in store.ask("attributes")["rows"]]
    assert keys == sorted([*pod, "service_name", "thread.name"])
    assert store.ask("values", key="service_name")["rows"] == [
        {"value": "unknown"},
        {"value": "web"},
    ]
    assert store.groups("k8s_pod_name") == {"web-1": 3 * TICK, None: 4 * TICK}
    assert store.groups("process_name") == {"node": 3 * TICK, "gc": 4 * TICK}
    assert store.ask("top", by="k8s.pod.name")["rows"][1]["cores"] == pytest.approx(0.003)
    for select in ("{'k8s.pod.name' =~ `web-\\d`, thread_name='',}", 'thread.name!="\\x67c"'):
        assert set(store.top(select=select)) == {"b"}
    timeline = store.ask("timeline", by="service_name,thread.name", limit=1)
    assert [(s["values"], s["other"], s["total"]) for s in timeline["series"]] == [
        (["unknown", "gc"], False, 4 * TICK),
        (["", ""], True, 3 * TICK),
    ]


def test_an_empty_result_says_what_is_there(store):
    assert "the store is empty" in store.notes()
    threaded = Profile([Sample("main", [1], [], {"thread.name": "io"})], {"service.name": "web"})
    store.load([cpu_profile(), threaded])
    for options, hint in [
        ({"select": '{service.name="ap"}'}, "its values are api, web"),
        ({"select": '{thread.name="x"}'}, "its values are io"),
        ({"select": '{service="api"}'}, "there is service.name"),
        ({"type": "alloc"}, "the sample types are samples, and the kinds cpu"),
        ({"start": "-15m"}, "data from 2026-01-01T12:00:00Z"),
        ({"trace": "ab" * 16}, "no sample has that id"),
        ({"focus": "absent"}, "no stack has the frames"),
    ]:
        for report in ("top", "tree", "timeline", "profiles", "heatmap"):
            answer = store.ask(report, **options)
            assert answer["empty"], (report, options)
            assert hint in answer["notes"][0], report


def test_overlapping_profiles_are_noted(store):
    in_turn = [cpu_profile(time=NOON + n * 10 * SECOND - n * MS) for n in range(5)]
    store.load([*in_turn, cpu_profile(None, "other")])
    assert store.notes() == ""
    store.load([cpu_profile({"a": n}, "jvm", time=NOON + n * SECOND) for n in (1, 2)])
    assert "profiles of jvm overlap in time" in store.notes()


def test_generated_names_match_across_runs(store):
    def run(service, number):
        names = [
            f"A$$Lambda.0x00007f00{number:08x}.run",
            f"A$$Lambda${number}/0x0000000800{number:06x}.get",
            f"java/lang/invoke/LambdaForm$MH.0x00007f00{number:08x}.invoke",
            f"jdk/internal/reflect/GeneratedMethodAccessor{number}.invoke",
            f"jdk/proxy{number}/$Proxy{number}.call",
            "Outer$1.lambda$run$0",
        ]
        return cpu_profile({";".join(names): 1}, service)

    store.load([run("old", 17), run("new", 42)])
    assert list(store.folded()) == [
        "A$$Lambda.run;A$$Lambda.get;java/lang/invoke/LambdaForm$MH.invoke;"
        "jdk/internal/reflect/GeneratedMethodAccessor.invoke;jdk/proxy/$Proxy.call;"
        "Outer$1.lambda$run$0"
    ]
    assert len(store.folded(raw_names=True)) == 2
    rows = store.ask("diff", select="service_name=new", base_select="service_name=old")["rows"]
    assert {row["total_change"] for row in rows} == {0}


def test_off_cpu_looks_past_the_scheduler(store):
    stack = "main;futex_wait;schedule;__schedule;finish_task_switch.isra.0"
    waiting = cpu_profile({stack: 5}, sample_type=("off_cpu", "nanoseconds"), period_type=("", ""))
    store.load([waiting, cpu_profile({stack: 1})])
    assert store.folded(type="off_cpu") == {"main;futex_wait": 5}
    assert store.folded(type="cpu") == {stack: TICK}


def test_frames_are_dropped_as_pprof_does(store):
    stacks = {"main;malloc(int);mmap": 1, "malloc;main;free;x": 2, "main;keep_me;y": 4}
    rule = {
        "pprof.profile.drop_frames": "malloc|free|keep.*",
        "pprof.profile.keep_frames": "keep_me",
    }
    broken = {"pprof.profile.drop_frames": "("}
    store.load([cpu_profile(stacks, attributes=rule), cpu_profile({"main;free": 8}, "plain")])
    store.load([cpu_profile({"z": 16}, "broken", attributes=broken)])
    assert {stack: value // TICK for stack, value in store.folded().items()} == {
        "main": 1,
        "malloc;main": 2,
        "main;keep_me;y": 4,
        "main;free": 8,
        "z": 16,
    }
    assert "no frames were dropped" in store.notes()


def test_diff(store):
    before = cpu_profile({"main;a": 5000, "main;b": 4000, "main;gone": 1000})
    after = cpu_profile({"main;a": 10100, "main;b": 9900}, time=NOON + 60 * SECOND)
    store.load([before, after])
    periods = {"start": seconds(NOON + 30 * SECOND), "base_from": seconds(NOON)}

    def changes(**options):
        rows = store.ask("diff", **periods, **options)["rows"]
        return [(r["function"], r["self_change"] // TICK, r["significant"]) for r in rows]

    assert changes() == [
        ("b", 5900, True),
        ("a", 5100, True),
        ("gone", -1000, True),
        ("main", 0, True),
    ]
    assert [row[:2] for row in changes(normalize=True)[:3]] == [
        ("gone", -2000),
        ("b", 1900),
        ("a", 100),
    ]
    assert "b grew by 59.00" in store.ask("diff", fail_over=9, **periods)["failure"]
    shares = periods | {"normalize": True}
    assert "share of b grew by 9.50" in store.ask("diff", fail_over=9, **shares)["failure"]
    assert store.ask("diff", fail_over=10, **shares)["failure"] is None
    tree = store.ask("diff-tree", **periods)
    assert paths(tree)["main", "gone"] == (0, 0)
    assert paths(tree, "base_")["main", "gone"] == (1000 * TICK, 1000 * TICK)


@pytest.mark.parametrize("seed", range(2))
def test_odd_profiles(store, seed):
    """Negative and huge values, times at the ends of their range, and invalid UTF-8."""
    profiles = Generator(seed).profiles(12)
    for number, profile in enumerate(profiles):
        profile.profile_id = bytes([number + 1]) * 16
    store.load(profiles)
    assert len(store.ask("profiles")["rows"]) == len(profiles)
    assert sum(row["profiles"] for row in store.ask("types")["rows"]) == len(profiles)

    for profile in profiles:
        is_usual = profile.sample_type in TYPES[:3]
        selection = {"profile": profile.profile_id.hex(), "unit": profile.sample_type[1] * is_usual}
        is_tame = sum(abs(value) for sample in profile.samples for value in sample.values) < 2**53
        for report, options in [
            ("top", {"granularity": "line"}),
            ("top", {"by": "main,process_name"}),
            ("tree", {"nodes": 5, "inverted": True}),
            ("timeline", {}),
            ("heatmap", {}),
            ("diff", {"base_to": NOON // SECOND, "normalize": True, "fail_over": 1}),
        ]:
            response = store.get(report, **selection, **options)
            if response.status != 200:
                assert "2^63" in response.json()["error"]
                assert not (is_tame and is_usual)
            elif is_tame and report != "heatmap" and is_usual:
                assert response.json()["total"] == profile.total


def test_bad_options_name_their_cause(store):
    store.load([cpu_profile({"a" * 40 + "!": 2**62})])
    for options, cause in [
        ({"select": '{a="b"'}, "expected a comma or }"),
        ({"select": "{a=“b”}"}, "straight quotes"),
        ({"select": '{a=="b"}'}, "expected a value"),
        ({"select": '{a=~"("}'}, "missing closing parenthesis"),
        ({"start": "yesterday"}, "not a time such as -15m"),
        ({"start": "now", "to": "-1h"}, "before it begins"),
        ({"trace": "xyz"}, "not an id"),
        ({"focus": "^(a+)+$", "unit": "count"}, "limit exceeded"),
        ({}, "more than 2^63"),
    ]:
        assert cause in store.refusal("top", **options)
    assert "buckets" in store.refusal("timeline", step="1ns", unit="count")
    assert "compare with" in store.refusal("diff")
