"""Scraping real Go programs, the pods behind a name, and 500 targets."""

import json
import statistics
import subprocess
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import pytest

from support.product import is_sanitized, wait_until
from support.programs import Program

HERE = Path(__file__).parent


@pytest.fixture
def go_program(tmp_path):
    """Starts the program in served/, and returns its addresses."""
    binary = tmp_path / "served"
    subprocess.run(
        ["go", "build", "-buildvcs=false", "-o", binary], cwd=HERE / "served", check=True
    )
    with ExitStack() as stack:

        def start(copies=0):
            command = [binary, f"-copies={copies}"]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(process.kill)
            return [process.stdout.readline().decode().strip() for _ in range(copies or 1)]

        yield start


def health(server):
    return server.get("/api/v1/status").json()["scrape"]


def coverage(db):
    """For each CPU profile but a target's last: its share of the time until the next."""
    rows = db.rows("""SELECT resource_id, time_unix_nano, duration_nano FROM profiles
                      WHERE sample_type = 'cpu' ORDER BY 1, 2""")
    return [a[2] / (b[1] - a[1]) for a, b in pairwise(rows) if a[0] == b[0]]


def test_a_go_program(serve, db, go_program):
    (address,) = go_program()
    server = serve("--scrape", f"api={address}", "--scrape-interval", "4s")
    wait_until(lambda: len(coverage(db)) >= 3, "four CPU profiles")
    assert health(server)["rows"][0]["failures"] == 0

    def top(kind):
        rows = db.run("top", "--type", kind, "--limit", 0, "--format", "json").json()
        return {row["function"] for row in rows if row["total"]}

    print(f"\nCPU profiles cover {statistics.mean(coverage(db)):.2%} of the time")
    assert statistics.median(coverage(db)) >= 0.97
    for kind in "cpu", "alloc", "goroutine":
        assert "main.work" in top(kind), kind
    assert "main.allocateAtStart" not in top("alloc")
    assert "sync.(*Mutex).Unlock" in top("mutex") - top("block")
    assert "sync.(*Mutex).Lock" in top("block")


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer's library must be loaded first")
def test_a_name_stands_for_each_of_its_addresses(serve, db, tmp_path):
    library, names = tmp_path / "names.so", tmp_path / "names"
    subprocess.run(
        ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, HERE / "names.c"], check=True
    )

    def resolve_to(*addresses):
        (tmp_path / "draft").write_text("\n".join(addresses))
        (tmp_path / "draft").replace(names)

    def working():
        return {row["url"] for row in health(server)["rows"] if row["up"]}

    with ExitStack() as stack:
        pods = [stack.enter_context(Program(address=("127.0.0.2", 0)))]
        port = pods[0].server_port
        pods += [stack.enter_context(Program(address=(f"127.0.0.{n}", port))) for n in (3, 4)]
        resolve_to("127.0.0.2", "::1", "127.0.0.3")
        options = ["--scrape", f"api=pods.test:{port}", "--scrape-interval", "1s"]
        server = serve(*options, env={"LD_PRELOAD": library, "NAMES": names})
        wait_until(lambda: working() == {pods[0].url, pods[1].url})
        assert health(server)["targets"] == 2
        assert pods[1].requests[0][1]["Host"] == f"pods.test:{port}"

        resolve_to("127.0.0.4", "127.0.0.3")
        wait_until(lambda: working() == {pods[1].url, pods[2].url})

        names.unlink()  # the resolver is down
        assert "cannot resolve pods.test" in wait_until(lambda: health(server)["discovery_failure"])
        assert working() == {pods[1].url, pods[2].url}

        resolve_to()
        wait_until(lambda: health(server)["targets"] == 0)

    instances = db.column("""SELECT attributes ->> '$."service.instance.id"' FROM resources""")
    assert sorted(instances) == [pod.address for pod in pods]


def test_500_targets(serve, db, go_program, tmp_path):
    path = tmp_path / "targets.json"
    path.write_text(json.dumps([{"targets": go_program(500), "labels": {"job": "api"}}]))
    server = serve("--scrape-file", path, "--scrape-interval", "5s")

    def has_rounds(count):
        time.sleep(0.5)  # the status is large, and asking for it counts as the server's CPU time
        rows = health(server)["rows"]
        return len(rows) == 500 and all(row["profiles"] >= count * 11 for row in rows)

    wait_until(lambda: has_rounds(3), "three rounds of 11 sample types")

    found = health(server)
    rounds = sum(row["profiles"] for row in found["rows"]) / 11
    print(
        f"\n{server.cpu_seconds() / rounds * 1000:.2f} ms of CPU for a round of a target, "
        f"{db.value('SELECT sum(sample_count) FROM profiles') / rounds:.0f} samples in it, "
        f"{server.peak_memory() / 2**20:.0f} MiB at the peak, "
        f"{statistics.mean(coverage(db)):.2%} of the time covered"
    )
    assert found["up"] == 500 and not any(row["failures"] for row in found["rows"])
    assert statistics.median(coverage(db)) >= 0.97
