"""What Grafana and Profiles Drilldown ask. The suite `pyroscope` repeats it with their client."""

import base64
import random
from urllib.parse import urlencode

import pytest

from support import corpus
from support.model import NOON, SECOND, Profile, Sample, cpu_profile, text
from support.product import Database, Server
from support.pyroscope import (
    CPU,
    NOON_MS,
    QUERIER,
    call,
    labels_of,
    post,
    refusal,
    stacks_in_pprof,
    stacks_in_sql,
    stacks_of,
)
from support.wire import field

MS = 10**6
HEAP = "memory:inuse_space:bytes:space:bytes"
OFF_CPU = "off_cpu:off_cpu:nanoseconds::"
SWITCHES = "sched%3Aswitch:sched%3Aswitch:count::"
DAY = {"start": NOON_MS - 3_600_000, "end": NOON_MS + 3_600_000}
TRACE, SPAN, OTHER_SPAN, PROFILE_ID = b"T" * 16, b"S" * 8, b"s" * 8, bytes(range(16))
UTF8_NAMES = {"Accept": "application/json; allow-utf8-labelnames=true"}
NO_PERIOD = {"period_type": ("", ""), "period": 0}


def pod(name):
    return {"service.name": "api", "k8s.pod.name": name}


def heap(size, time):
    kinds = {"sample_type": ("inuse_space", "bytes"), "period_type": ("space", "bytes")}
    return Profile([Sample("main;cache", [size])], pod("api-1"), time=time, duration=0, **kinds)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Two pods of `api`, sampled every 10 ms and every 50 ms, and a `db` that reports time."""
    linked = [
        Sample("a", [2], attributes={"thread.name": "http"}),
        Sample("a;b", [3], trace_id=TRACE, span_id=SPAN),
        Sample("c", [5], trace_id=TRACE, span_id=OTHER_SPAN),
    ]
    later = {"time": NOON + 30 * SECOND, "period": 50 * MS, "profile_id": PROFILE_ID}
    profiles = [
        Profile(linked, pod("api-1")),
        Profile([Sample("a;b", [1]), Sample("a;d", [2])], pod("api-2"), **later),
        cpu_profile({text(b"scan\xff"): 7 * MS}, "db", sample_type=("cpu", "nanoseconds")),
        cpu_profile({"wait": 9}, "db", sample_type=("off_cpu", "nanoseconds"), **NO_PERIOD),
        cpu_profile({"yield": 4}, "db", sample_type=("sched:switch", "count"), **NO_PERIOD),
        heap(1000, NOON),
        heap(3000, NOON + 15 * SECOND),
    ]
    with Server(Database(tmp_path_factory.mktemp("fleet") / "profstore.db")) as server:
        server.store(profiles)
        yield server


def query(selector='{service_name="api"}', type_id=CPU, **more):
    return {"profileTypeID": type_id, "labelSelector": selector} | DAY | more


def flame(server, *args, procedure="SelectMergeStacktraces", **more):
    return stacks_of(call(server, procedure, **query(*args, **more))["flamegraph"])


def timeline(server, *args, **more):
    reply = call(server, "SelectSeries", **query(*args, **more))
    return [
        (labels_of(one), {int(p["timestamp"]) - NOON_MS: p["value"] for p in one["points"]})
        for one in reply.get("series", [])
    ]


def test_an_empty_store_passes_the_health_check_and_starts_drilldown(server):
    assert call(server, "ProfileTypes", start=1000, end=4000) == {}
    for procedure in [
        "GetProfileStats",
        "Series",
        "LabelNames",
        "AnalyzeQuery",
        "settings.v1.SettingsService/Get",
        "capabilities.v1.FeatureFlagsService/GetFeatureFlags",
    ]:
        assert call(server, procedure) == {}
    graph = call(server, "SelectMergeStacktraces", **query())["flamegraph"]
    assert graph["levels"] == [{"values": ["0"] * 4}]
    assert call(server, "SelectSeries", **query(step=15)) == {}
    assert call(server, "SelectMergeProfile", **query())["stringTable"][0] == ""
    assert server.get("/ready").status == 200


def test_stats(fleet):
    stats = call(fleet, "GetProfileStats")
    assert stats["dataIngested"] is True
    assert int(stats["oldestProfileTime"]) == NOON_MS
    assert int(stats["newestProfileTime"]) == NOON_MS + 30_000


def test_profile_types(fleet):
    types = call(fleet, "ProfileTypes", **DAY)["profileTypes"]
    assert [one["ID"] for one in types] == [HEAP, OFF_CPU, CPU, SWITCHES]
    assert types[0] == {
        "ID": HEAP,
        "name": "memory",
        "sampleType": "inuse_space",
        "sampleUnit": "bytes",
        "periodType": "space",
        "periodUnit": "bytes",
    }
    assert call(fleet, "ProfileTypes")["profileTypes"] == types
    late = call(fleet, "ProfileTypes", start=NOON_MS + 20_000, end=DAY["end"])["profileTypes"]
    assert [one["ID"] for one in late] == [CPU]
    assert flame(fleet, "{}", OFF_CPU) == {"wait": 9}
    assert flame(fleet, "{}", SWITCHES) == {"yield": 4}
    assert flame(fleet, "{}", "other" + HEAP) == {}


def test_names_with_dots_are_usable_without_quotes(fleet):
    def names(*matchers, headers=None):
        reply = call(fleet, "LabelNames", headers, matchers=matchers, **DAY)
        return [name for name in reply.get("names", []) if not name.startswith("__")]

    assert names() == names("{}") == ["k8s_pod_name", "service_name", "thread_name"]
    assert names(headers=UTF8_NAMES) == [
        "k8s.pod.name",
        "service.name",
        "service_name",
        "thread.name",
    ]
    assert names(f'{{__profile_type__="{HEAP}", }}') == ["k8s_pod_name", "service_name"]
    assert names('{service_name="nobody"}') == []
    for name in ["k8s_pod_name", "k8s.pod.name"]:
        assert call(fleet, "LabelValues", name=name, **DAY)["names"] == ["api-1", "api-2"]
        selected = flame(fleet, f'{{"{name}"="api-2"}}')
        assert selected == {"a;b": 50 * MS, "a;d": 100 * MS}
    assert flame(fleet, '{k8s_pod_name=~"api-.",thread_name="http"}') == {"a": 20 * MS}


@pytest.mark.parametrize(
    ("name", "matchers", "values"),
    [
        ("service_name", [], ["api", "db"]),
        ("__service_name__", ['{__service_name__!="db"}'], ["api"]),
        ("service_name", [f'{{__profile_type__="{OFF_CPU}"}}'], ["db"]),
        ("service_name", ["memory{}"], ["api"]),
        ("__name__", ['{service_name="api"}'], ["memory", "process_cpu"]),
        ("__type__", ['{__unit__=~"nano.*"}', '{service_name="db"}'], ["cpu", "off_cpu"]),
        ("__profile_type__", ['{thread_name="http"}'], [CPU]),
        ("missing", [], []),
    ],
)
def test_label_values(fleet, name, matchers, values):
    assert (
        call(fleet, "LabelValues", name=name, matchers=matchers, **DAY).get("names", []) == values
    )


def test_series_list_drilldowns_services(fleet):
    reply = call(fleet, "Series", label_names=["service_name", "__profile_type__"], **DAY)
    assert [tuple(labels_of(one).values()) for one in reply["labelsSet"]] == [
        (HEAP, "api"),
        (OFF_CPU, "db"),
        (CPU, "api"),
        (CPU, "db"),
        (SWITCHES, "db"),
    ]
    (only,) = call(fleet, "Series", matchers=['{__name__="memory"}'], **DAY)["labelsSet"]
    assert labels_of(only) == {
        "__name__": "memory",
        "__period_type__": "space",
        "__period_unit__": "bytes",
        "__profile_type__": HEAP,
        "__service_name__": "api",
        "__type__": "inuse_space",
        "__unit__": "bytes",
        "k8s_pod_name": "api-1",
        "service_name": "api",
    }


def test_levels(fleet):
    graph = call(fleet, "SelectMergeStacktraces", **query('{k8s_pod_name="api-1"}'))["flamegraph"]
    tick, a, b, c = 10 * MS, *map(graph["names"].index, "abc")
    assert [list(map(int, level["values"])) for level in graph["levels"]] == [
        [0, 10 * tick, 0, 0],
        [0, 5 * tick, 2 * tick, a, 0, 5 * tick, 5 * tick, c],
        [2 * tick, 3 * tick, 3 * tick, b],
    ]
    assert (graph["total"], graph["maxSelf"]) == (str(10 * tick), str(5 * tick))


def test_cpu_time_is_one_type_however_it_was_counted(fleet):
    expected = {"a": 20 * MS, "a;b": 80 * MS, "a;d": 100 * MS, "c": 50 * MS, "scan\ufffd": 7 * MS}
    assert flame(fleet, "{}") == flame(fleet, "", CPU + ":delta") == expected
    for profile in [
        call(fleet, "SelectMergeProfile", **query("{}")),
        call(fleet, "SelectMergeStacktraces", **query("{}", format="PROFILE_FORMAT_PPROF"))[
            "pprof"
        ]["profile"],
    ]:
        assert stacks_in_pprof(profile) == expected
        (column,) = profile["sampleType"]
        assert [profile["stringTable"][int(at)] for at in column.values()] == ["cpu", "nanoseconds"]


def test_snapshots_are_averaged(fleet):
    assert flame(fleet, "{}", HEAP) == {"main;cache": 2000}
    # A point is the mean of the step before it, in which both snapshots held equally long.
    assert timeline(fleet, "{}", HEAP, step=60) == [({}, {0: 1000, 60_000: 2000})]


def test_narrower_selections(fleet):
    spans = {"procedure": "SelectMergeSpanProfile"}
    assert flame(fleet, spanSelector=[SPAN.hex()], **spans) == {"a;b": 30 * MS}
    assert flame(fleet, spanSelector=["ab" * 8], **spans) == {}
    both = {"a;b": 30 * MS, "c": 50 * MS}
    assert flame(fleet, spanSelector=[SPAN.hex(), OTHER_SPAN.hex().upper()], **spans) == both
    assert flame(fleet, traceIdSelector=[TRACE.hex()]) == both
    second = {"a;b": 50 * MS, "a;d": 100 * MS}
    assert flame(fleet, profileIdSelector=["00010203-0405-0607-0809-0a0b0c0d0e0f"]) == second
    assert flame(fleet, start=NOON_MS + 30_000, end=NOON_MS + 30_000) == second
    assert flame(fleet, '{__type__="wall"}') == {}
    call_site = {"stackTraceSelector": {"callSite": [{"name": "a"}, {"name": "b"}]}}
    assert stacks_in_pprof(call(fleet, "SelectMergeProfile", **query(**call_site))) == {
        "a;b": 80 * MS
    }
    assert timeline(fleet, step=30, **call_site) == [({}, {0: 30 * MS, 30_000: 50 * MS})]


def test_tree_format(fleet):
    reply = call(fleet, "SelectMergeStacktraces", **query("{}", HEAP, format=2))
    assert base64.b64decode(reply["tree"]) == b"\0\0\1" + b"\4main\0\1" + b"\5cache\xd0\x0f\0"


def test_a_point_sums_the_step_that_ends_with_it(fleet):
    assert timeline(fleet, step=15) == [({}, {0: 100 * MS, 30_000: 150 * MS})]
    assert timeline(fleet, step=60) == [({}, {0: 100 * MS, 60_000: 150 * MS})]
    assert timeline(fleet, step=45.5, start=NOON_MS + 30_000) == [({}, {30_000: 250 * MS})]
    assert timeline(fleet, step=15, start=NOON_MS - 1, end=NOON_MS + 44_998) == [
        ({}, {14_999: 100 * MS})
    ]


def test_grouped_timelines(fleet):
    grouped = {"step": 15, "groupBy": ["service_name", "k8s_pod_name", "__type__"]}
    api = {"service_name": "api", "__type__": "cpu"}
    expected = [
        (api | {"k8s_pod_name": "api-2"}, {30_000: 150 * MS}),
        (api | {"k8s_pod_name": "api-1"}, {0: 100 * MS}),
        (api | {"service_name": "db"}, {0: 7 * MS}),
    ]
    assert timeline(fleet, "{}", **grouped) == expected
    assert timeline(fleet, "{}", limit=1, **grouped) == expected[:1]


def test_diff_and_render(fleet):
    selectors = ['{k8s_pod_name="api-1"}', '{k8s_pod_name="api-2"}']
    expected = [flame(fleet, selector) for selector in selectors]
    graph = call(fleet, "Diff", left=query(selectors[0]), right=query(selectors[1]))["flamegraph"]
    assert [stacks_of(graph, side, 2) for side in (0, 1)] == expected
    totals = [int(graph[name]) for name in ("leftTicks", "rightTicks", "total")]
    assert totals == [100 * MS, 150 * MS, 250 * MS]

    parameters = {"leftQuery": CPU + selectors[0], "leftFrom": "20260101", "leftUntil": "now"}
    parameters |= {"rightQuery": CPU + selectors[1], "rightFrom": NOON_MS, "rightUntil": NOON * 2}
    diff = fleet.get("/pyroscope/render-diff?" + urlencode(parameters)).json()
    assert [stacks_of(diff["flamebearer"], side, 2) for side in (0, 1)] == expected
    assert (diff["leftTicks"], diff["metadata"]["format"]) == (100 * MS, "double")

    parameters = {"query": CPU + selectors[1], "from": NOON // SECOND, "until": NOON_MS + 60_000}
    single = fleet.get("/pyroscope/render?" + urlencode(parameters)).json()
    assert stacks_of(single["flamebearer"]) == expected[1]
    metadata = {"format": "single", "name": "cpu", "units": "samples", "sampleRate": SECOND}
    assert single["metadata"] == metadata
    line = single["timeline"]
    busy = {line["startTime"] + at * 10: value for at, value in enumerate(line["samples"]) if value}
    assert (busy, line["durationDelta"]) == ({NOON // SECOND + 30: 150 * MS}, 10)


def test_protobuf(fleet):
    request = field(1, b"service_name") + field(3, DAY["start"]) + field(4, DAY["end"])
    headers = {"Content-Type": "application/proto"}
    response = fleet.request("POST", f"/{QUERIER}LabelValues", request, headers)
    assert response.headers["Content-Type"] == "application/proto"
    assert response.body == field(1, b"api") + field(1, b"db")
    assert refusal(fleet.request("POST", f"/{QUERIER}Series", b"\x0a\x09", headers))[0] == 400
    assert fleet.request("POST", f"/{QUERIER}Series", b"{}").status == 415


@pytest.mark.parametrize(
    ("procedure", "message", "status", "cause"),
    [
        ("SelectMergeStacktraces", query(type_id="cpu"), 400, "is not a profile type"),
        ("SelectMergeStacktraces", query('{a="b"'), 400, "}"),
        ("SelectMergeStacktraces", query(end=5), 400, "starts after it ends"),
        ("SelectMergeStacktraces", query(start="soon"), 400, "start"),
        ("SelectMergeStacktraces", query(traceIdSelector=[SPAN.hex()]), 400, "32 hexadecimal"),
        ("SelectMergeSpanProfile", query(spanSelector=[TRACE.hex()]), 400, "16 hexadecimal"),
        ("SelectSeries", query(), 400, "step"),
        ("SelectSeries", query(step="NaN"), 400, "step"),
        ("SelectSeries", query(step=1, end=2**63 - 1), 400, "milliseconds"),
        ("LabelValues", {}, 400, "name"),
        ("Diff", {"left": query()}, 400, "right"),
        ("Diff", {"left": query(), "right": query("{}", HEAP)}, 400, "same profile type"),
        ("SelectMergeStacktraces", query(format=77), 501, "formats"),
        ("SelectHeatmap", query(), 400, "step"),
        ("settings.v1.SettingsService/Set", {}, 400, "no setting"),
        ("settings.v1.RecordingRulesService/ListRecordingRules", {}, 501, "ListRecordingRules"),
        ("vcs.v1.VCSService/GetFile", {}, 501, "GetFile"),
    ],
)
def test_refusals(fleet, procedure, message, status, cause):
    found, code, said = refusal(post(fleet, procedure, message))
    assert (found, code) == (status, {400: "invalid_argument", 501: "unimplemented"}[status])
    assert cause in said


def test_negative_values_are_left_out_as_pyroscope_does(server):
    server.store([cpu_profile({"m;grew": 3, "m;shrank": -1, "m": -7})])
    graph = call(server, "SelectMergeStacktraces", **query())["flamegraph"]
    assert (list(stacks_of(graph).values()), int(graph["total"])) == ([30 * MS], 30 * MS)


def test_random_trees_equal_sql_and_add_up_when_pruned(server, db):
    rng = random.Random(9)

    def counts():
        stacks = [";".join(rng.choices("abcde", k=rng.randint(0, 7))) for _ in range(300)]
        return {stack: rng.randint(0, 9) for stack in stacks}

    server.store([cpu_profile(counts(), "api"), cpu_profile(counts(), "db")])
    expected = [stacks_in_sql(db, "service_name = ?", name) for name in ("api", "db")]
    assert flame(server) == flame(server, maxNodes=-1) == expected[0]
    sides = {"left": query(), "right": query('{service_name="db"}')}
    graph = call(server, "Diff", **sides)["flamegraph"]
    assert [stacks_of(graph, side, 2) for side in (0, 1)] == expected

    pruned = flame(server, maxNodes=20)
    kept = {stack: own for stack, own in pruned.items() if not stack.endswith("other")}
    assert 0 < len(kept) <= 21
    assert kept.items() <= expected[0].items()
    assert sum(pruned.values()) == sum(expected[0].values())


@corpus.needs_corpus
def test_the_ebpf_profiler_shows_as_cpu_time(server, db):
    assert server.export(corpus.content(corpus.CORPUS / "otlp/ebpf-host.v1.10.pb")).code == "OK"
    assert [one["ID"] for one in call(server, "ProfileTypes")["profileTypes"]] == [OFF_CPU, CPU]
    graph = call(server, "SelectMergeStacktraces", profileTypeID=CPU, maxNodes=-1)["flamegraph"]
    assert sum(stacks_of(graph).values()) == db.value(
        "SELECT sum(total_ns) FROM profiles WHERE kind = 'cpu'"
    )
