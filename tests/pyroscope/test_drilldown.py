"""What Profiles Drilldown asks beyond flame graphs and timelines. Expected values come from the
profiles as they are made here."""

import random
import re
import uuid
from collections import Counter
from urllib.parse import urlencode

import pytest

from support.model import NOON, SECOND, Line, Location, Profile, Sample, cpu_profile
from support.product import Database, Server
from support.pyroscope import (
    CPU,
    NOON_MS,
    QUERIER,
    basic,
    call,
    labels_of,
    post,
    refusal,
    stacks_in_pprof,
    stacks_of,
)
from support.wire import field

TICK = 10**7
SETTINGS = "settings.v1.SettingsService/"
FUNCTIONS = "PROFILE_FORMAT_FUNCTIONS"
STACKS = {"main;a;b": 1, "main;a;c": 2, "main;b": 4, "main;(*T).a+;a;a": 8, "idle": 16}
TRACE = b"T" * 16


def traced(pod, second, *costs):
    """A profile with a span for each cost, on threads in turn, and one tick outside any span."""
    samples = [
        Sample("serve", [cost], [], {"thread.name": "ab"[n % 2]}, TRACE, b"%08d" % cost)
        for n, cost in enumerate(costs)
    ]
    resource = {"service.name": "web", "pod": pod}
    own_id = bytes([second + 1]) * 16
    return Profile(
        [*samples, Sample("gc", [1])], resource, time=NOON + second * SECOND, profile_id=own_id
    )


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Server(Database(tmp_path_factory.mktemp("fleet") / "profstore.db")) as server:
        server.store([cpu_profile(STACKS), cpu_profile({"main;b": 3, "main;new": 5}, "next")])
        server.store([traced("x", 1, 9), traced("y", 5, 30, 69), traced("x", 25, 20, 29)])
        yield server


def query(service="api", **more):
    period = {"start": NOON_MS, "end": NOON_MS + 60_000}
    return {"profileTypeID": CPU, "labelSelector": f'{{service_name="{service}"}}'} | period | more


def ticks(stacks):
    return {stack: value // TICK for stack, value in stacks.items()}


def exemplars_of(holder):
    return [
        (int(each["timestamp"]) - NOON_MS, int(each["value"]) // TICK)
        for each in holder.get("exemplars", [])
    ]


def test_a_timelines_exemplars_are_its_costliest_profiles_and_lead_to_them(fleet):
    def points(**more):
        asked = query("web", step=20, exemplarType="EXEMPLAR_TYPE_INDIVIDUAL") | more
        reply = call(fleet, "SelectSeries", **asked)
        return {tuple(labels_of(one).values()): one["points"] for one in reply["series"]}

    (whole,) = points().values()
    assert list(map(exemplars_of, whole)) == [[(5000, 100)], [(25_000, 50)]]
    (exemplar,) = whole[0]["exemplars"]
    assert exemplar["profileId"] == str(uuid.UUID(bytes=b"\6" * 16))
    assert labels_of(exemplar) == {"service_name": "web"}
    opened = query("web", profileIdSelector=[exemplar["profileId"]])
    assert (
        call(fleet, "SelectMergeStacktraces", **opened)["flamegraph"]["total"] == exemplar["value"]
    )

    assert exemplars_of(points(groupBy=["pod"])["x",][0]) == [(1000, 10)]
    assert exemplars_of(points(groupBy=["thread_name"])["b",][0]) == [(5000, 69)]
    only_gc = points(stackTraceSelector={"callSite": [{"name": "gc"}]})
    assert exemplars_of(only_gc[()][0]) == [(1000, 1)]
    assert (
        points(exemplarType="EXEMPLAR_TYPE_SPAN")[()][0]["exemplars"][0]["spanId"]
        == b"00000069".hex()
    )
    assert exemplars_of(points(exemplarType="EXEMPLAR_TYPE_NONE")[()][0]) == []


def cells(series):
    return {
        (int(slot["timestamp"]) - NOON_MS, slot["yMin"][row] / TICK): count
        for slot in series["slots"]
        for row, count in enumerate(slot["counts"])
        if count
    }


def test_a_heat_map_of_profiles(fleet):
    asked = query("web", step=20, queryType="HEATMAP_QUERY_TYPE_INDIVIDUAL")
    (series,) = call(fleet, "SelectHeatmap", **asked)["series"]
    # Twenty rows from 10 to 100 ticks.
    assert cells(series) == {(20_000, 10): 1, (20_000, 95.5): 1, (40_000, 46): 1}
    assert not any("exemplars" in slot for slot in series["slots"])
    (largest,) = call(fleet, "SelectHeatmap", **asked, groupBy=["pod"], limit=1)["series"]
    assert (labels_of(largest), cells(largest)) == ({"pod": "y"}, {(20_000, 95.5): 1})
    assert call(fleet, "SelectHeatmap", **query("none", step=20)) == {}


def test_a_heat_map_of_spans(fleet):
    kinds = {"queryType": "HEATMAP_QUERY_TYPE_SPAN", "exemplarType": "EXEMPLAR_TYPE_SPAN"}
    (series,) = call(fleet, "SelectHeatmap", **query("web", step=60, **kinds))["series"]
    assert cells(series) == {(60_000, floor): 1 for floor in (9, 18, 27, 30, 66)}
    (slot,) = series["slots"]
    assert [cost for _, cost in exemplars_of(slot)] == [9, 20, 29, 30, 69]
    for each in slot["exemplars"]:
        assert each["traceId"] == TRACE.hex()
        opened = call(
            fleet, "SelectMergeStacktraces", **query("web", spanSelector=[each["spanId"]])
        )
        assert opened["flamegraph"]["total"] == each["value"]


@pytest.mark.parametrize(
    ("conditions", "kept"),
    [
        ({"includeFunctionNames": ["a"]}, [1, 2, 8]),
        ({"includeFunctionNames": ["a", "b"]}, [1]),
        ({"includeFunctionNames": ["(*T).a+"]}, [8]),
        ({"includeFunctionNames": ["mai"]}, []),
        ({"excludeFunctionNames": ["b", "(*T).a+", "i"]}, [2, 16]),
        ({"includeFunctionNameRegexes": ["ai", "^[bc]$"], "excludeFunctionNames": ["c"]}, [1, 4]),
        ({"excludeFunctionNameRegexes": ["dl", "T"]}, [1, 2, 4]),
        ({}, [1, 2, 4, 8, 16]),
    ],
)
def test_the_frame_filter_holds_for_every_call(fleet, conditions, kept):
    asked = query(stackTraceSelector={"frameFilter": conditions})
    expected = {stack: value for stack, value in STACKS.items() if value in kept}
    assert (
        ticks(stacks_of(call(fleet, "SelectMergeStacktraces", **asked)["flamegraph"])) == expected
    )
    assert ticks(stacks_in_pprof(call(fleet, "SelectMergeProfile", **asked))) == expected
    series = call(fleet, "SelectSeries", **asked, step=60).get("series", [])
    assert sum(point["value"] for one in series for point in one["points"]) == sum(kept) * TICK


def rows_of(table, *columns):
    return [
        (row["name"], *(int(row[name]) // TICK for name in columns)) for row in table["functions"]
    ]


def test_function_tables(fleet):
    table = call(fleet, "SelectMergeStacktraces", **query(format=FUNCTIONS, maxNodes=3))[
        "functions"
    ]
    assert rows_of(table, "self", "total") == [("idle", 16, 16), ("a", 8, 11), ("b", 5, 5)]
    assert (table["total"], table["totalFunctions"]) == (str(31 * TICK), "6")
    all_rows = query(format=FUNCTIONS, maxNodes=3, formatOptions={"functions": {"limit": "0"}})
    assert len(call(fleet, "SelectMergeStacktraces", **all_rows)["functions"]["functions"]) == 6

    sides = {"left": query(), "right": query("next")}
    joined = call(fleet, "Diff", **sides, format=FUNCTIONS, maxNodes=2)["functions"]
    columns = "leftSelf", "leftTotal", "rightSelf", "rightTotal"
    assert rows_of(joined, *columns) == [("main", 0, 15, 0, 8), ("new", 0, 0, 5, 5)]
    assert (joined["leftTotal"], joined["rightTotal"]) == (str(31 * TICK), str(8 * TICK))
    paired = call(fleet, "Diff", **sides | {"left": all_rows})["functions"]
    assert dict(rows_of(paired["left"], "self"))["b"] == 5
    assert dict(rows_of(paired["right"], "self"))["b"] == 3


@pytest.mark.parametrize(
    ("procedure", "more"),
    [
        ("SelectMergeStacktraces", {"format": "PROFILE_FORMAT_FUNCTION_TREE"}),
        ("SelectMergeStacktraces", {"format": FUNCTIONS, "formatOptions": {"functionTree": {}}}),
        ("SelectMergeStacktraces", {"stackTraceSelector": {"leaves": ["a"]}}),
        ("SelectMergeStacktraces", {"threadSelector": ["a"]}),
        ("SelectMergeSpanProfile", {"stackTraceSelector": {}}),
        ("SelectMergeProfile", {"stackTraceSelector": {"frameFilter": {"includeFiles": ["a"]}}}),
        ("SelectSeries", {"step": 1, "stackTraceSelector": {"callSite": [{"line": 1}]}}),
        ("SelectSeries", {"step": 1, "exemplarType": "EXEMPLAR_TYPE_TRACE"}),
        ("SelectHeatmap", {"step": 1, "queryType": 9}),
        ("Diff", {"left": query(), "right": query(stackTraceSelector={"leaves": []})}),
        ("Diff", {"left": query(), "right": query(), "format": "PROFILE_FORMAT_DOT"}),
    ],
)
def test_what_is_not_known_is_unimplemented(fleet, procedure, more):
    message = more if procedure == "Diff" else query(**more)
    assert refusal(post(fleet, procedure, message))[:2] == (501, "unimplemented")


def test_the_same_in_protobuf(fleet):
    def ask(*more):
        body = b"".join([field(1, CPU.encode()), field(2, b'{service_name="api"}'), *more])
        headers = {"Content-Type": "application/proto"}
        return fleet.request("POST", f"/{QUERIER}SelectMergeStacktraces", body, headers)

    filtered = ask(field(7, field(3, field(1, b"main") + field(4, b"^c$")))).body
    assert b"main" in filtered
    assert b"idle" not in filtered
    unknown = [
        field(7, field(4, b"")),
        field(7, field(3, field(5, b"a"))),
        field(6, 5),
        field(6, 1001),
    ]
    assert [ask(each).status for each in unknown] == [501] * 4


def test_dot(serve):
    server = serve()
    server.store([cpu_profile({'main;via;"hot\\': 6, 'main;"hot\\;main;"hot\\': 3, "rare": 1})])
    dot = call(server, "SelectMergeStacktraces", **query(format="PROFILE_FORMAT_DOT", maxNodes=2))[
        "dot"
    ]
    assert re.findall(r"^N.*", dot, re.MULTILINE) == [
        r'N1 [label="\"hot\\\n90.0 ms (90.00%)\nof 90.0 ms (90.00%)"]',
        r'N2 [label="main\n0 ns (0.00%)\nof 90.0 ms (90.00%)"]',
        'N2 -> N1 [label="90.0 ms (90.00%)"]',
        'N1 -> N2 [label="30.0 ms (30.00%)"]',
    ]
    asked = {"query": CPU + "{}", "from": NOON_MS, "format": "dot", "max-nodes": 2}
    assert server.get("/pyroscope/render?" + urlencode(asked)).body.decode() == dot
    assert (
        call(server, "SelectMergeStacktraces", **query("none", format="PROFILE_FORMAT_DOT")) == {}
    )


def test_max_nodes_cuts_a_pprof_and_keeps_its_total(fleet):
    expected = {"idle": 16, "main;other": 7, "main;(*T).a+;other": 8}
    assert (
        ticks(stacks_in_pprof(call(fleet, "SelectMergeProfile", **query(maxNodes=3)))) == expected
    )
    inner = call(
        fleet, "SelectMergeStacktraces", **query(maxNodes=3, format="PROFILE_FORMAT_PPROF")
    )
    assert ticks(stacks_in_pprof(inner["pprof"]["profile"])) == expected
    assert ticks(stacks_in_pprof(call(fleet, "SelectMergeProfile", **query(maxNodes=99)))) == STACKS
    assert "sample" not in call(fleet, "SelectMergeProfile", **query("none", maxNodes=3))


def test_go_pgo_keeps_the_calls_near_the_leaves(server):
    def stack(*frames):
        return [Location([Line(name, "a.go", line)]) for name, line in frames]

    calls = [("x", 1, 10), ("y", 1, 11), ("y", 2, 11)]
    samples = [Sample(stack(("leaf", at), ("f", line), (root, 1)), [1]) for root, line, at in calls]
    server.store([Profile(samples, {"service.name": "api"})])

    def lines(**pgo):
        selector = {"goPgo": pgo, "callSite": [{"name": "ignored"}]}
        reply = call(server, "SelectMergeProfile", **query(stackTraceSelector=selector))
        line_of = {each["id"]: int(each["line"][0].get("line", 0)) for each in reply["location"]}
        return sorted(
            ([line_of[id] for id in each["locationId"]], int(each["value"][0]) // TICK)
            for each in reply["sample"]
        )

    assert lines(keepLocations=2) == [([10, 1], 1), ([11, 1], 1), ([11, 2], 1)]
    assert lines(keepLocations=2, aggregateCallees=True) == [([0, 1], 2), ([0, 2], 1)]
    assert len(lines()[0][0]) == 3


def test_settings_are_kept_and_bounded(serve):
    env = {"PROFSTORE_READ_TOKEN": "r" * 32}
    server, grafana = serve(env=env), basic("r" * 32)

    def put(name, value="{}"):
        return post(server, SETTINGS + "Set", {"setting": {"name": name, "value": value}}, grafana)

    assert put("pluginSettings").status == 200
    stored = put("pluginSettings", '{"maxNodes":16384}').json()["setting"]
    assert int(stored["modifiedAt"]) > NOON_MS
    server.stop()
    server = serve(env=env)
    assert call(server, SETTINGS + "Get", grafana) == {"settings": [stored]}
    assert [put("").status, put("big", "x" * 40_000).status] == [400, 400]
    assert [put(f"n{n}", "").status for n in range(32)] == [200] * 31 + [429]
    call(server, SETTINGS + "Delete", grafana, name="n0")
    assert put("n31").status == 200
    server.db.run("check")


def test_label_values_of_the_older_api(fleet):
    assert fleet.get("/pyroscope/label-values?label=pod").json() == ["x", "y"]
    assert CPU in fleet.get("/pyroscope/label-values?label=__name__").json()
    assert fleet.get("/pyroscope/label-values").status == 400


def selfs_of(stacks):
    selfs = Counter()
    for stack, value in stacks.items():
        selfs[stack.rpartition(";")[2]] += value
    return selfs


@pytest.mark.parametrize(("count", "memory"), [(3000, "1GiB"), (50_000, "64MiB")])
def test_pruning_keeps_a_leaf_that_is_spread_over_many_callers(serve, db, count, memory):
    """With little memory, the stacks do not fit and are walked again."""
    rng = random.Random(count)
    stacks = {}
    for n in range(count):
        path = ["main", *(f"f{rng.randrange(12)}" for _ in range(rng.randrange(6))), f"g{n}"]
        stacks[";".join(path + rng.choice([["hot"], ["warm"], []]))] = rng.randrange(1, 4)
    stacks |= {f"main;big{n}": 100 for n in range(9)} | {"main;big0;hot": 1, "main;hot": 1}
    folded = "".join(f"{stack} {value}\n" for stack, value in stacks.items()).encode()
    db.run("import", "--service", "api", "--period", "10ms", "--time", NOON, "-", stdin=folded)
    db.load([cpu_profile({"main;x": 1}, "next")])
    server = serve("--memory", memory, "--findings-interval", "0")

    shown = ticks(
        stacks_of(call(server, "SelectMergeStacktraces", **query(maxNodes=300))["flamegraph"])
    )
    diff = call(server, "Diff", left=query(maxNodes=300), right=query("next", maxNodes=300))[
        "flamegraph"
    ]
    assert len(shown) <= 6 * 300
    for found in (shown, ticks(stacks_of(diff, 0, 2))):
        for name in ("hot", "warm"):
            assert selfs_of(found)[name] == selfs_of(stacks)[name]
        assert sum(found.values()) == sum(stacks.values())
    # No stack is made up: a leaf lies below its real callers, with "other" for those that went.
    assert all(stacks[stack] == value for stack, value in shown.items() if "other" not in stack)
    for stack in [stack for stack in shown if stack.endswith(";other;hot")][:5]:
        callers = stack.removesuffix("other;hot")
        assert any(each.startswith(callers) and each.endswith(";hot") for each in stacks)
