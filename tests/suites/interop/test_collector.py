"""A real Collector in front of the server, run with the example configuration."""

import json
import os
import re
import socket
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import grpc
import pytest

from support import corpus, otlp
from support.generate import Generator
from support.model import assert_same, cpu_profile
from support.product import PATIENCE, ROOT, environment, free_address, wait_until

EXAMPLE = ROOT / "config" / "collector.yaml"
EXPORTER = "otlp_grpc/profstore"
HOST = Path("/etc/hostname").read_text().strip()


@pytest.fixture
def collect():
    """`collect(ENDPOINT, SETTINGS...)` starts a Collector on the example, with further settings
    (dicts or YAML) merged over it. It returns a function that sends the Collector a request."""

    def start(endpoint, *settings):
        address = free_address()
        protocols = {"grpc": {"endpoint": address}, "http": {"endpoint": "127.0.0.1:0"}}
        own_ports = {
            "receivers": {"otlp": {"protocols": protocols}},
            "service": {"telemetry": {"metrics": {"level": "none"}, "logs": {"level": "warn"}}},
        }
        command = [os.environ["OTELCOL"], "--feature-gates=service.profilesSupport"]
        command += [f"--config={EXAMPLE}"]
        for more in own_ports, *settings:
            command += [f"--config=yaml:{more if isinstance(more, str) else json.dumps(more)}"]
        process = subprocess.Popen(command, env=environment({"PROFILES_ENDPOINT": endpoint}))
        stack.enter_context(process)
        stack.callback(process.kill)

        def listens():
            assert process.poll() is None, "the Collector did not start"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", int(address.split(":")[1]))) == 0

        wait_until(listens, "the Collector")
        channel = stack.enter_context(
            grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        )
        return lambda request: channel.unary_unary(otlp.EXPORT)(otlp.encode(request), PATIENCE)

    with ExitStack() as stack:
        yield start


def only_exporter(name, settings=None):
    pipelines = {"service": {"pipelines": {"profiles": {"exporters": [name]}}}}
    return pipelines | ({"exporters": {name: settings}} if settings else {})


def with_host(profile):
    attributes = {"host.name": HOST} | profile.resource.attributes
    return replace(profile, resource=replace(profile.resource, attributes=attributes))


def assert_delivered(db, sent):
    wait_until(lambda: db.count("profiles") >= len(sent), "the Collector to deliver")
    assert_same(db.export(), list(map(with_host, sent)))


def assert_relays(send, db):
    """Random profiles that use every field, and a real capture."""
    requests = [otlp.encode(Generator(seed, valid_utf8=True).profiles(5)) for seed in range(3)]
    for path in corpus.CORPUS.glob("otlp/ebpf-host.*.pb"):
        requests += corpus.requests(path)
    for request in requests:
        send(request)
    assert_delivered(db, [profile for request in requests for profile in otlp.decode(request)])


@pytest.mark.parametrize("compression", ["none", "gzip", "zstd", "snappy"])
def test_grpc(collect, server, db, compression):
    assert_relays(collect(server.grpc, only_exporter(EXPORTER, {"compression": compression})), db)


HTTP_COMPRESSIONS = ["none", "gzip", "zstd", "zlib", "deflate", "snappy", "x-snappy-framed", "lz4"]


@pytest.mark.parametrize(
    ("encoding", "compression"),
    [*(("proto", name) for name in HTTP_COMPRESSIONS), ("json", "none"), ("json", "gzip")],
)
def test_http(collect, server, db, encoding, compression):
    settings = {"endpoint": server.url, "encoding": encoding, "compression": compression}

    assert_relays(collect(server.grpc, only_exporter("otlp_http", settings)), db)


def test_the_example_keeps_a_senders_own_host_name(collect, server, db):
    send = collect(server.grpc)

    send([cpu_profile(resource={"process.pid": 1} | more) for more in ({}, {"host.name": "far"})])

    wait_until(lambda: db.count("profiles") == 2)
    assert set(db.column("SELECT host_name FROM resources")) == {HOST, "far"}


def test_the_settings_printed_at_start_up(collect, server, db):
    while not re.search(r"exporters: \[.*\]\n", server.stdout):
        server.stdout += server.process.stdout.read1().decode()
    settings = server.stdout[server.stdout.index("exporters:") :]

    collect("127.0.0.1:0", settings)(cpu_profile())

    assert_delivered(db, [cpu_profile()])


def test_batches(collect, server, db):
    batch = {"sizer": "items", "min_size": 50, "flush_timeout": "200ms"}
    send = collect(server.grpc, only_exporter(EXPORTER, {"sending_queue": {"batch": batch}}))
    sent = [cpu_profile({f"main;f{i}": i + 1}, f"service-{i}") for i in range(20)]

    for profile in sent:
        send(profile)

    assert_delivered(db, sent)


def test_an_old_sender_behind_a_new_collector(collect, server, db):
    """The Collector misreads 1.9 as 1.10, but keeps the field numbers."""
    sent = cpu_profile({"main;a": 1, "main;b": 2})

    collect(server.grpc)(otlp.encode(sent, "1.9"))

    assert_delivered(db, [sent])


def test_nothing_is_lost_while_the_server_restarts(collect, serve, db):
    server = serve()
    retry = {"initial_interval": "50ms", "max_interval": "200ms"}
    send = collect(server.grpc, only_exporter(EXPORTER, {"retry_on_failure": retry}))
    sent = [cpu_profile(service=f"service-{i}") for i in range(30)]

    for i, profile in enumerate(sent):
        send(profile)
        if i == 15:
            server.kill()
    serve("--grpc", server.grpc)

    assert_delivered(db, sent)
