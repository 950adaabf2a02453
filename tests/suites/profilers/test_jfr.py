"""Recordings of each JDK and of async-profiler, against `jfr print` and jfrconv."""

import json
import os
import re
import subprocess
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest
from tools import JARS, hottest, output_of, sums

from support.product import PATIENCE, environment, wait_until
from support.pyroscope import CPU, call, stacks_of

HOMES = [*Path("/usr/lib/jvm").iterdir(), Path(os.environ["OLD_JDK"])]
JDKS = sorted({home.resolve() for home in HOMES if (home / "bin" / "jfr").exists()})
SECRET = "hunter2-of-the-recording"


def nanoseconds(duration):
    return round(float(duration.removeprefix("PT").removesuffix("S")) * 1e9)


def unix_nano(time):
    whole, fraction = re.fullmatch(r"([^.]+?)(?:\.(\d+))?Z", time).groups("0")
    seconds = datetime.fromisoformat(whole).replace(tzinfo=UTC).timestamp()
    return int(seconds) * 10**9 + int(fraction.ljust(9, "0"))


def printed(jdk, file, *names):
    """The values of the events with these names, by name."""
    options = ["--json", "--stack-depth", 2048, "--events", ",".join(names)]
    text = output_of(jdk / "bin" / "jfr", "print", *options, file, env={"TZ": "UTC"})
    events = {name: [] for name in names}
    for event in json.loads(text)["recording"]["events"]:
        events[event["type"].split(".")[-1]].append(event["values"])
    return events


def frames_of(event):
    """Each frame's method and line, from the leaf."""
    frames = (event["stackTrace"] or {"frames": []})["frames"]
    return tuple((frame["method"]["name"], max(frame["lineNumber"], 0)) for frame in frames)


def by_thread_and_stack(events, weigh):
    found = Counter()
    for event in events:
        thread = event.get("sampledThread") or event["eventThread"] or {}
        found[thread.get("javaName") or thread.get("osName"), frames_of(event)] += weigh(event)
    return found


def stored(db, where):
    stacks = {}
    for stack, function, line in db.rows(
        "SELECT stack_id, function, line FROM frames ORDER BY depth"
    ):
        stacks.setdefault(stack, []).append((function.split(".")[-1], line))
    found = Counter()
    for thread, stack, value in db.rows(
        f"SELECT thread_name, stack_id, value FROM samples WHERE {where}"
    ):
        found[thread, tuple(stacks.get(stack, ()))] += value
    return found


def record(jdk, jar, file, settings=""):
    option = f"-XX:StartFlightRecording=settings=profile,filename={file}{settings}"
    output_of(jdk / "bin/java", option, f"-Dkey={SECRET}", "-jar", jar, SECRET, env={"KEY": SECRET})
    return file


@pytest.mark.parametrize("jdk", JDKS, ids=lambda jdk: jdk.name)
def test_a_jdk_agrees_with_jfr_print(db, tmp_path, shop_jar, jdk):
    file = record(jdk, shop_jar, tmp_path / "a.jfr")
    weights = {
        "ObjectAllocationSample": "weight",
        "ObjectAllocationInNewTLAB": "tlabSize",
        "ObjectAllocationOutsideTLAB": "allocationSize",
    }
    others = ["ExecutionSample", "JavaMonitorEnter", "ThreadPark", "OldObjectSample"]
    events = printed(jdk, file, *weights, *others)

    db.run("import", file)

    samples = events["ExecutionSample"]
    assert stored(db, "kind = 'cpu'") == by_thread_and_stack(samples, lambda _: 1)
    assert sums(db, "kind", "true", "value_ns")["cpu"] == len(samples) * 10**7
    assert hottest(db) == "Work.hot"
    times = db.column("SELECT event_time_unix_nano FROM events WHERE kind = 'cpu' ORDER BY 1")
    assert times == pytest.approx(sorted(unix_nano(one["startTime"]) for one in samples), abs=1000)

    allocated = Counter()
    for name, field in weights.items():
        allocated += by_thread_and_stack(events[name], lambda event, field=field: event[field])
    assert allocated and +stored(db, "kind = 'alloc'") == allocated
    assert "long[]" in sums(db, """attributes ->> '$."object.class"'""", "kind = 'alloc'")
    assert db.value("SELECT count(*) > 0 FROM samples WHERE kind = 'inuse'") == bool(
        events["OldObjectSample"]
    )

    locks = [one for one in events["ThreadPark"] if "Reentrant" in str(one["parkedClass"])]
    waits = events["JavaMonitorEnter"] + locks
    waited = by_thread_and_stack(waits, lambda event: nanoseconds(event["duration"]))
    assert 0 < len(locks) < len(events["ThreadPark"])
    assert dict(stored(db, "kind = 'lock'")) == pytest.approx(dict(waited), abs=100)

    assert SECRET.encode() in file.read_bytes()
    assert SECRET.encode() not in db.run("export", "--format", "otlp").data


def settings_of(jdk):
    return "".join(path.read_text() for path in jdk.glob("lib/jfr/profile.jfc"))


def test_two_cpu_samplers_do_not_add_up(db, tmp_path, shop_jar):
    able = [jdk for jdk in JDKS if "CPUTimeSample" in settings_of(jdk)]
    if not able:
        pytest.skip("needs JDK 25")
    file = record(able[0], shop_jar, tmp_path / "a.jfr", ",jdk.CPUTimeSample#enabled=true")
    events = printed(able[0], file, "CPUTimeSample", "ExecutionSample")

    db.run("import", file)

    assert events["CPUTimeSample"] and events["ExecutionSample"]
    assert stored(db, "kind = 'cpu'") == by_thread_and_stack(
        events["CPUTimeSample"], lambda event: nanoseconds(event["samplingPeriod"])
    )


def without_serial_number(frame):
    frame = re.sub(r"(\$\$Lambda)[$.].*(\.\w+)", r"\1\2", frame)
    return re.sub(r"[./+]0x\w+(?=\.)", "", frame)


def test_async_profiler_agrees_with_jfrconv(db, tmp_path, shop_jar, async_profiler):
    file = tmp_path / "a.jfr"
    options = "event=ctimer,wall=20ms,alloc=100k,live,lock=1ms,nativemem"
    output_of("java", f"-agentpath:{async_profiler}=start,{options},file={file}", "-jar", shop_jar)

    def converted(*options):
        out = tmp_path / "out.collapsed"
        output_of("java", "-jar", JARS / "jfr-converter.jar", "--dot", *options, file, out)
        found = Counter()
        for line in out.read_text().splitlines():
            stack, count = line.rsplit(" ", 1)
            frames = [re.sub(r"_\[.\]$", "", frame) for frame in stack.split(";")]
            if "--total" in options and "--nativemem" not in options:
                frames.pop()  # the class
            found[";".join(map(without_serial_number, frames)) or None] += int(count)
        return found

    db.run("import", file)

    assert sums(db, "folded", "kind = 'cpu'") == converted("--cpu")
    assert sums(db, "folded", "kind = 'wall'") == converted("--wall")
    assert sums(db, "folded", "sample_type LIKE 'alloc%'") == converted("--alloc", "--total")
    assert sums(db, "folded", "kind = 'inuse'") == converted("--live", "--total")
    assert sums(db, "folded", "sample_type = 'malloc_bytes'") == converted("--nativemem", "--total")
    assert dict(sums(db, "folded", "kind = 'lock'")) == pytest.approx(
        dict(converted("--lock", "--total")), abs=100
    )
    assert db.rows("SELECT DISTINCT kind, period FROM profiles WHERE period ORDER BY 1") == [
        ("cpu", 10**7),
        ("wall", 2 * 10**7),
    ]
    types = dict(db.rows("SELECT function, frame_type FROM frames"))
    assert (types["Work.hot"], types["deflateInit2_"]) == ("jvm", "native")


def test_pyroscopes_agent(db, server, shop_jar):
    settings = {
        "PYROSCOPE_APPLICATION_NAME": "shop",
        "PYROSCOPE_SERVER_ADDRESS": server.url,
        "PYROSCOPE_LABELS": "region=eu",
        "PYROSCOPE_UPLOAD_INTERVAL": "1s",
        "PYROSCOPE_PROFILER_ALLOC": "100k",
        "PYROSCOPE_PROFILER_LOCK": "1ms",
    }
    wanted = {
        CPU,
        "memory:alloc_in_new_tlab_objects:count:space:bytes",
        "memory:alloc_in_new_tlab_bytes:bytes:space:bytes",
        *(f"{name}:contentions:count:{name}:count" for name in ("mutex", "block")),
        *(f"{name}:delay:nanoseconds:{name}:count" for name in ("mutex", "block")),
    }

    def type_ids():
        return {one["ID"] for one in call(server, "ProfileTypes").get("profileTypes", [])}

    def in_the_span():
        request = {"profileTypeID": CPU, "spanSelector": ["f0f067aa0ba902b7"]}
        request |= {"labelSelector": '{service_name="shop",region="eu",route="/cart"}'}
        request |= {"start": 0, "end": 2**42}
        return stacks_of(call(server, "SelectMergeSpanProfile", **request)["flamegraph"])

    command = ["java", f"-javaagent:{JARS / 'agent.jar'}", "-cp", shop_jar, "Labelled"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment(settings)) as java:
        try:
            wait_until(lambda: type_ids() >= wanted and in_the_span(), "the agent's uploads")
        finally:
            java.communicate(b"\n", PATIENCE)

    assert type_ids() == wanted
    stacks = in_the_span()
    assert max(stacks, key=stacks.get).endswith("Labelled.serve;Work.compute;Work.hot")
    assert any("io/pyroscope/labels/v2/Pyroscope$LabelsWrapper.run" in stack for stack in stacks)
    key = "trace_id || ' ' || (attributes ->> 'span_name')"
    assert sums(db, key, "kind = 'cpu' AND span_id IS NOT NULL").most_common(1)[0][0] == (
        "0af7651916cd43dd8448eb211c80319c GET /cart"
    )
