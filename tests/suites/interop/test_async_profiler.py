"""async-profiler's own OTLP output, from a real JVM."""

import os
import platform
import subprocess
import zipfile
from pathlib import Path

import pytest

from support.product import PATIENCE

JARS = Path(os.environ["JARS"])
PLATFORM = {"x86_64": "linux-x64", "aarch64": "linux-arm64"}[platform.machine()]

RELEASES = [("4.4", "1.9"), ("4.5", "1.10"), ("4.6", "1.10")]


def java(*args):
    subprocess.run(["java", *args], check=True, timeout=PATIENCE)


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    subprocess.run(
        ["javac", "-d", folder, Path(__file__).parent / "java" / "Busy.java"], check=True
    )
    return folder


@pytest.fixture
def record(classes, tmp_path, release):
    """`record(FORMAT)` profiles Busy, and returns the file."""
    with zipfile.ZipFile(JARS / f"async-profiler-{release}.jar") as jar:
        agent = jar.extract(f"{PLATFORM}/libasyncProfiler.so", tmp_path)

    def record(output):
        file = tmp_path / f"recording.{output}"
        options = f"start,event=ctimer,interval=10ms,threads,{output},file={file}"
        java(f"-agentpath:{agent}={options}", "-cp", classes, "Busy")
        return file

    return record


def assert_busy_is_hot(db, revision):
    ((function, thread, folded),) = [
        tuple(row.values())
        for row in db.shell("""
            SELECT leaf, thread_name, folded FROM samples JOIN stacks USING (stack_id)
            WHERE kind = 'cpu' GROUP BY 1, 2, 3 ORDER BY sum(value) DESC LIMIT 1""")
    ]
    assert function == "Busy.hot"
    assert folded.endswith("Busy.work;Busy.hot")
    assert "busy" in thread
    assert db.column("SELECT revision FROM profiles") == [revision]


@pytest.mark.parametrize(("release", "revision"), RELEASES)
def test_native_output(server, db, record, revision):
    server.store(record("otlp").read_bytes())

    assert_busy_is_hot(db, revision)
    ((count, nanoseconds),) = db.rows("""
        SELECT sum(value), sum(value_ns) FROM samples JOIN stacks USING (stack_id)
        WHERE leaf = 'Busy.hot'""")
    assert 20 < count < 120  # of one CPU second, at 100 Hz
    assert nanoseconds == (count * 10_000_000 if revision == "1.10" else None)  # 4.4 has no period


@pytest.mark.parametrize(("release", "revision"), RELEASES[:2])
def test_converted_recordings(db, record, release, revision, tmp_path):
    converted = tmp_path / "converted.pb"
    converter = JARS / f"jfr-converter-{release}.jar"
    java("-jar", converter, "--cpu", "--threads", "-o", "otlp", record("jfr"), converted)

    db.run("import", converted)

    assert_busy_is_hot(db, revision)
    assert db.value("SELECT count(*) FROM events WHERE event_time_unix_nano IS NULL") == 0
