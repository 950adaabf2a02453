"""The benchmark's generator and load client."""

import gzip
import itertools
import json
import subprocess
import threading
import zlib
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support import otlp
from support.model import Profile, Sample, assert_same, cpu_profile
from support.product import BINARY, PATIENCE, assert_no_sanitizer_report, environment

TOOL = BINARY.with_name("profstore-bench")
END = 1_800_000_000


def tool(*args, stdin=b"", status=0, env=None):
    done = subprocess.run(
        [TOOL, *map(str, args)],
        input=stdin,
        capture_output=True,
        env=environment(env),
        timeout=PATIENCE,
        check=False,
    )
    assert_no_sanitizer_report(done.stderr.decode(errors="replace"))
    assert done.returncode == status, done.stderr
    return done


def generate(shape, *args, senders=1, seconds=10, end=END):
    fleet = ["--shape", shape, "--senders", senders, "--seconds", seconds, "--end", end]
    return tool("generate", *fleet, *args).stdout


def send(*args, requests, **options):
    return json.loads(tool("send", *args, "-", stdin=requests, **options).stdout)


def profiles(data):
    return [profile for request in otlp.unframe(data) for profile in otlp.decode(request)]


def names(sample):
    return [line.function for location in sample.stack for line in location.lines]


@contextmanager
def receiver(*statuses):
    """An HTTP server that answers with these statuses in turn, and notes each request."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(statuses[len(seen) - 1])
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("shape", "count", "total"), [("hosts", 16, 150), ("idle", 160, 3), ("sdk", 1, 20 * 10**9)]
)
def test_shapes_have_their_stated_size(shape, count, total):
    found = profiles(generate(shape))
    assert [profile.total for profile in found] == [total] * count
    assert max(profile.time + profile.duration for profile in found) == END * 10**9
    for profile in found:
        times = [time for sample in profile.samples for time in sample.timestamps]
        assert all(0 <= time - profile.time < profile.duration for time in times)


def test_a_request_depends_on_seed_and_time_alone():
    both = generate("sdk", seconds=20)
    assert both == generate("sdk", end=END - 10) + generate("sdk")
    assert both != generate("sdk", "--seed", 2, seconds=20)


def test_stacks_repeat_yet_keep_being_new():
    *earlier, last = (
        {tuple(location.address for location in sample.stack) for sample in profile.samples}
        for profile in profiles(generate("sdk", "--services", 1, seconds=50))
    )
    assert 0.3 < len(last.difference(*earlier)) / len(last) < 0.9


def test_the_demo_has_a_regression_to_find():
    found = profiles(generate("demo", "--events", 100, seconds=45))
    types = {profile.sample_type[0] for profile in found}
    assert types == {"cpu", "samples", "off_cpu", "alloc_space", "inuse_space"}
    versions, services = set(), Counter()
    for profile in found:
        if any("regexp.MustCompile" in names(sample) for sample in profile.samples):
            versions.add(profile.resource.attributes["service.version"])
        services.update({sample.trace_id for sample in profile.samples if sample.trace_id})
    assert versions == {"1.5.0"}
    assert max(services.values()) > 1


def test_the_demos_history_has_no_gaps():
    found = profiles(generate("demo", "--senders", 1, "--events", 5, seconds=26 * 3600))
    periods = sorted({(profile.time, profile.time + profile.duration) for profile in found})
    assert periods[-1][1] - periods[0][0] == 26 * 3600 * 10**9
    assert all(one[1] == later[0] for one, later in itertools.pairwise(periods))


@pytest.mark.parametrize(
    ("encoding", "undo"), [("gzip", gzip.decompress), ("deflate", zlib.decompress)]
)
def test_compression_keeps_each_request(encoding, undo):
    plain = generate("idle")
    compressed = tool("compress", "--encoding", encoding, "-", stdin=plain).stdout
    assert [undo(request) for request in otlp.unframe(compressed)] == list(otlp.unframe(plain))
    assert compressed == generate("idle", "--encoding", encoding)


def test_each_transport_delivers(server, db):
    expected = []
    ways = [("--grpc", name) for name in ("none", "gzip", "deflate", "zstd", "snappy")]
    ways += [("--http", name) for name in ("none", "gzip", "snappy", "lz4")]
    for number, (port, encoding) in enumerate(ways):
        plain = generate("sdk", "--events", 20, "--services", 1, senders=2, end=END + 10 * number)
        compressed = tool("compress", "--encoding", encoding, "-", stdin=plain).stdout
        address = server.grpc if port == "--grpc" else server.http
        summary = send(
            port, address, "--encoding", encoding, "--connections", 2, requests=compressed
        )
        assert (summary["requests"], summary["retries"]) == (2, 0)
        expected += profiles(plain)
    assert_same(db.export(), expected)


@pytest.mark.parametrize("port", ["grpc", "http"])
def test_what_is_not_stored_fails_the_run(server, port):
    good = cpu_profile({"main": 1})
    requests = otlp.frame([good], [good, Profile([Sample("no values")])], b"\xff\xff")
    summary = send(f"--{port}", getattr(server, port), requests=requests, status=1)
    assert (summary["requests"], summary["partial"], summary["failed"]) == (3, 1, 1)


def test_only_retryable_statuses_are_retried():
    with receiver(503, 429, 200, 400) as (address, seen):
        token = {"PROFSTORE_BENCH_TOKEN": "secret"}
        requests = otlp.frame(b"first", b"second")
        summary = send("--http", address, "--in-flight", 1, requests=requests, status=1, env=token)
    assert [body for _, body in seen] == [b"first"] * 3 + [b"second"]
    assert {headers["Authorization"] for headers, _ in seen} == {"Bearer secret"}
    assert (summary["retries"], summary["failed"]) == (2, 1)
    assert summary["max_ms"] >= 150  # both pauses count, at their shortest


def test_a_rate_is_not_exceeded():
    with receiver(*[200] * 5) as (address, _):
        summary = send("--http", address, "--rate", 20, requests=otlp.frame(*[b"x"] * 5))
    assert summary["seconds"] >= 0.2


def test_bad_input_is_named():
    cut = otlp.frame(b"whole")[:-1]
    assert b"ends inside a request" in tool("compress", "-", stdin=cut, status=1).stderr
    assert b"length-prefixed" in tool("compress", "-", stdin=b'{"json": 1}', status=1).stderr
    assert b"--senders takes" in tool("generate", "--senders", "-1", status=2).stderr
