"""Each of async-profiler's events, dumped twice, adds up to what its own report says."""

import os
import subprocess
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from test_async_profiler import JARS, PLATFORM, java

# name: (its options, our kind, our unit)
EVENTS = {
    "ctimer": ("event=ctimer,interval=1ms", "cpu", "nanoseconds"),
    "itimer": ("event=itimer,interval=1ms", "cpu", "nanoseconds"),
    "wall": ("event=wall,interval=5ms", "wall", "nanoseconds"),
    "alloc": ("alloc=100k", "alloc", "bytes"),
    "live": ("alloc=100k,live", "inuse", "bytes"),
    "lock": ("lock=0", "lock", "nanoseconds"),
    "nativemem": ("nativemem=0,nofree", "alloc", "bytes"),
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder, jar = tmp_path_factory.mktemp("events"), JARS / "async-profiler-4.6.jar"
    sources = [Path(__file__).parent / "java" / f"{name}.java" for name in ("Busy", "Events")]
    subprocess.run(["javac", "-cp", jar, "-d", folder, *sources], check=True)
    with zipfile.ZipFile(jar) as archive:
        library = archive.extract(f"{PLATFORM}/libasyncProfiler.so", folder)
    runs = [f"{name}={options}" for name, (options, _, _) in EVENTS.items()]
    java("-cp", f"{jar}{os.pathsep}{folder}", "Events", library, folder, *runs)
    return folder


@pytest.mark.parametrize("name", EVENTS)
def test_two_dumps_of_an_event(db, recorded, name):
    _, kind, unit = EVENTS[name]
    if name == "live":  # which is filled in only as the profiler stops
        db.run("import", "--temporality", "snapshot", recorded / "live-2.otlp")
    else:
        db.run("import", recorded / f"{name}-2.otlp", recorded / f"{name}-1.otlp")
        assert db.column("SELECT temporality FROM profiles") == ["cumulative"] * 2

    theirs = Counter()
    for line in (recorded / f"{name}.collapsed").read_text().splitlines():
        stack, _, value = line.rpartition(" ")
        frames = {frame.partition("_[")[0] for frame in stack.split(";")}
        theirs["Events.work" in frames] += int(value)
    assert theirs[True]
    result = db.run("top", "--type", kind, "--unit", unit, "--limit", 0, "--format", "json")
    rows = {row["function"]: row for row in result.json()}
    assert sum(row["self"] for row in rows.values()) == theirs.total()
    assert rows["Events.work"]["total"] == theirs[True]
    assert "count twice" not in result.stderr
