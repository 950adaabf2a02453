"""Each SDK profiles a program with one hot function. Every call goes through `connectcall`, which
makes it in protobuf and in JSON with Pyroscope's published messages, and compares the replies."""

import base64
import json
import os
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support.product import PATIENCE, Database, Server, environment, wait_until
from support.pyroscope import (
    CPU,
    PUSH,
    QUERIER,
    labels_of,
    make_pprof,
    series,
    stacks_in_pprof,
    stacks_in_sql,
    stacks_of,
)

HERE = Path(__file__).parent
GO_PROGRAMS = Path(os.environ["GO_PROGRAMS"])
SEND, READ = "send-" + "0" * 27, "read-" + "1" * 27
TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
WALL = "wall:wall:nanoseconds:wall:nanoseconds"
HEAP = [
    f"memory:{what}_{how}:space:bytes"
    for what in ("alloc", "inuse")
    for how in ("objects:count", "space:bytes")
]
CONTENTION = [
    f"{name}:{what}:contentions:count"
    for name in ("block", "mutex")
    for what in ("contentions:count", "delay:nanoseconds")
]
SDKS = {
    "go": {
        "command": [GO_PROGRAMS / "workload"],
        "hot": "main.hotLoop",
        "types": [CPU, "process_cpu:samples:count:cpu:nanoseconds", *HEAP, *CONTENTION]
        + ["goroutine:goroutine:count:goroutine:count"],
    },
    "python": {
        "command": [os.environ["PYTHON_SDK"], HERE / "python" / "workload.py"],
        "hot": "hot_loop",
        "types": [CPU, *HEAP],
    },
    "node": {
        "command": ["node", HERE / "node" / "workload.mjs"],
        "hot": "hotLoop",
        "types": [CPU, WALL, "wall:samples:count:wall:nanoseconds"]
        + [f"memory:inuse_{how}:inuse_space:bytes" for how in ("objects:count", "space:bytes")],
    },
}


def run_until_stored(server, sdk):
    """Until it has sent half a second of its labelled work, and each of its types."""
    progress = """
        SELECT sum(value_ns) FILTER (WHERE kind = 'cpu' AND labels ->> 'route' = '/checkout') >= 5e8
           AND count(DISTINCT (labels ->> '__name__') || sample_type) FILTER (WHERE value) >= ?
        FROM samples WHERE service_name = ?"""
    command = [*SDKS[sdk]["command"], server.url, SEND]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment()) as program:

        def is_stored():
            time.sleep(0.2)
            assert program.poll() is None
            return server.db.value(progress, len(SDKS[sdk]["types"]), f"shop.{sdk}")

        wait_until(is_stored, f"the profiles of {sdk}")
    assert program.returncode == 0


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Callers of an allowed host need tokens, as they would beyond loopback."""
    db = Database(tmp_path_factory.mktemp("sdks") / "profstore.db")
    settings = {"PROFSTORE_SEND_TOKEN": SEND, "PROFSTORE_READ_TOKEN": READ}
    with Server(db, "--allow-host", "127.0.0.1", env=settings) as server:
        for sdk in SDKS:
            run_until_stored(server, sdk)
    # After the restart, no upload is still on its way in.
    with Server(db, "--allow-host", "127.0.0.1", env=settings) as server:
        yield server


@pytest.fixture
def call(server):
    def call(procedure, token=READ, **message):
        procedure = procedure if "/" in procedure else QUERIER + procedure
        done = subprocess.run(
            [GO_PROGRAMS / "connectcall", server.url, token, procedure],
            input=json.dumps(message).encode(),
            stdout=subprocess.PIPE,
            env=environment(),
            timeout=PATIENCE,
            check=True,
        )
        return json.loads(done.stdout)

    return call


def around_now():
    now = int(time.time()) * 1000
    return {"start": now - 3_600_000, "end": now + 3_600_000}


def query(sdk, type_id=CPU, also=""):
    selector = f'{{service_name="shop.{sdk}",{also}}}'
    return {"profileTypeID": type_id, "labelSelector": selector} | around_now()


def cpu_in_sql(server, sdk, also="1"):
    return stacks_in_sql(server.db, f"service_name = ? AND kind = 'cpu' AND {also}", f"shop.{sdk}")


def hottest(stacks):
    leaves = Counter()
    for stack, value in stacks.items():
        leaves[stack.rpartition(";")[2]] += value
    return leaves.most_common(1)[0][0]


@pytest.mark.parametrize("sdk", SDKS)
def test_the_hot_function_and_its_labels_come_back(server, call, sdk):
    labelled = "labels ->> 'region' = 'eu-west' AND labels ->> 'route' = '/checkout'"
    expected = cpu_in_sql(server, sdk, labelled)
    assert SDKS[sdk]["hot"] in hottest(expected)

    asked = query(sdk, also='region="eu-west",route="/checkout"')
    assert stacks_of(call("SelectMergeStacktraces", **asked)["flamegraph"]) == expected
    assert stacks_in_pprof(call("SelectMergeProfile", **asked)) == expected
    as_pprof = call("SelectMergeStacktraces", format="PROFILE_FORMAT_PPROF", **asked)
    assert stacks_in_pprof(as_pprof["pprof"]["profile"]) == expected
    as_tree = call("SelectMergeStacktraces", format="PROFILE_FORMAT_TREE", **asked)
    assert hottest(expected).encode() in base64.b64decode(as_tree["tree"])

    (line,) = call("SelectSeries", step=15, groupBy=["route"], **asked)["series"]
    assert labels_of(line) == {"route": "/checkout"}
    assert sum(point["value"] for point in line["points"]) == sum(expected.values())

    matching = {"matchers": [query(sdk)["labelSelector"]]} | around_now()
    names = call("LabelNames", **matching)["names"]
    assert {"region", "route", "service_name", "process_runtime_name"} <= set(names)
    assert call("LabelValues", name="route", **matching)["names"] == ["/checkout"]


def test_the_go_sdks_profiles_are_counted_as_it_means_them(server):
    """It sends differences, except of memory in use, and both of Go's lock profiles."""
    sent = Counter()
    heaps = []
    for profile in server.db.export("--select", "service_name=shop.go"):
        sent[profile.attributes["__name__"], profile.sample_type[0]] += profile.total
        heaps += [profile.total] if profile.sample_type[0] == "inuse_space" else []

    def total(type):
        path = f"/api/v1/top?select=service_name%3Dshop.go&type={type}"
        return server.get(path, {"Authorization": f"Bearer {READ}"}).json()["total"]

    assert total("cpu") == sent["process_cpu", "cpu"]
    assert total("alloc") == sent["memory", "alloc_space"]
    assert total("lock") == total("mutex") == sent["mutex", "delay"] > 0
    assert total("block") == sent["block", "delay"] > 0
    assert min(heaps) <= total("inuse") <= max(heaps)


@pytest.mark.parametrize("sdk", SDKS)
def test_every_type_is_listed_and_has_a_flame_graph(call, sdk):
    matching = {"matchers": [query(sdk)["labelSelector"]]} | around_now()
    listed = call("Series", labelNames=["service_name", "__profile_type__"], **matching)
    types = [labels_of(one)["__profile_type__"] for one in listed["labelsSet"]]
    assert types == sorted(SDKS[sdk]["types"])
    assert set(types) <= {one["ID"] for one in call("ProfileTypes", **around_now())["profileTypes"]}
    for type_id in types:
        assert stacks_of(call("SelectMergeStacktraces", **query(sdk, type_id))["flamegraph"])


def test_allocations_equal_sql(server, call):
    where = "service_name = 'shop.go' AND sample_type = 'alloc_space'"
    graph = call("SelectMergeStacktraces", **query("go", HEAP[1]))["flamegraph"]
    assert stacks_of(graph) == stacks_in_sql(server.db, where, value="value")
    assert hottest(stacks_of(graph)) == "main.allocate"


def test_a_span_opens_its_profile(server, call):
    expected = cpu_in_sql(server, "go", f"span_id = '{SPAN}' AND trace_id = '{TRACE}'")
    assert hottest(expected) == "main.hotLoop"
    by_span = call("SelectMergeSpanProfile", spanSelector=[SPAN], **query("go"))
    by_trace = call("SelectMergeStacktraces", traceIdSelector=[TRACE], **query("go"))
    assert stacks_of(by_span["flamegraph"]) == stacks_of(by_trace["flamegraph"]) == expected


def test_drilldowns_heat_map_exemplars_call_graph_and_pgo(server, call):
    kinds = {"queryType": "HEATMAP_QUERY_TYPE_SPAN", "exemplarType": "EXEMPLAR_TYPE_SPAN"}
    (heat,) = call("SelectHeatmap", step=15, **kinds, **query("go"))["series"]
    spans = [each for slot in heat["slots"] for each in slot["exemplars"]]
    assert {(each["spanId"], each["traceId"]) for each in spans} == {(SPAN, TRACE)}
    assert {(len(slot["yMin"]), len(slot["counts"])) for slot in heat["slots"]} == {(20, 20)}

    asked = query("go") | {"step": 15, "exemplarType": "EXEMPLAR_TYPE_INDIVIDUAL"}
    (exemplar,) = call("SelectSeries", **asked)["series"][0]["points"][0]["exemplars"]
    opened = call(
        "SelectMergeStacktraces", profileIdSelector=[exemplar["profileId"]], **query("go")
    )
    assert opened["flamegraph"]["total"] == exemplar["value"]

    dot = call("SelectMergeStacktraces", format="PROFILE_FORMAT_DOT", **query("go"))["dot"]
    assert "main.hotLoop" in dot
    pgo = {"goPgo": {"keepLocations": 1, "aggregateCallees": True}}
    samples = call("SelectMergeProfile", stackTraceSelector=pgo, **query("go"))["sample"]
    assert {len(sample["locationId"]) for sample in samples} == {1}
    assert sum(int(each["value"][0]) for each in samples) == sum(cpu_in_sql(server, "go").values())


def test_diff(server, call):
    graph = call("Diff", left=query("go"), right=query("python"))["flamegraph"]
    expected = [cpu_in_sql(server, "go"), cpu_in_sql(server, "python")]
    assert [stacks_of(graph, side, 2) for side in (0, 1)] == expected
    assert int(graph["leftTicks"]) == sum(expected[0].values())
    assert int(graph["rightTicks"]) == sum(expected[1].values())


def test_the_other_calls(server, call):
    pushed = series({"__name__": "process_cpu", "service_name": "by hand"}, make_pprof({"f": [7]}))
    assert call(PUSH, SEND, series=[pushed]) == {}
    assert stacks_in_sql(server.db, "service_name = 'by hand'") == {"f": 7}

    stats = call("GetProfileStats")
    oldest = server.db.value("SELECT min(time_unix_nano) / 1000000 FROM profiles")
    assert (stats["dataIngested"], int(stats["oldestProfileTime"])) == (True, oldest)
    assert call("AnalyzeQuery") == call("settings.v1.SettingsService/Get") == {}
    assert call("capabilities.v1.FeatureFlagsService/GetFeatureFlags") == {}

    setting = {"name": "pluginSettings", "value": "{}", "modifiedAt": "5"}
    assert call("settings.v1.SettingsService/Set", setting=setting) == {"setting": setting}
    assert call("settings.v1.SettingsService/Get") == {"settings": [setting]}
    assert call("settings.v1.SettingsService/Delete", name=setting["name"]) == {}

    assert call("SelectMergeStacktraces", format=99, **query("go"))["code"] == "unimplemented"
    assert call("SelectSeries", **query("go"))["code"] == "invalid_argument"
    assert call("ProfileTypes", "a guess")["code"] == "unauthenticated"
    assert call(PUSH, READ, series=[pushed])["code"] == "permission_denied"
