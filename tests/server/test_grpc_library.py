"""What the server relies on in the gRPC library, beyond its interface: the wording of its log, the
heap that it keeps messages in, and its name for an adopted connection. If one of these fails after
an update of the library, server/grpc/ needs a change."""

import resource
from contextlib import ExitStack

import pytest

from support.model import cpu_profile
from support.ports import connect, send_part_of_a_call
from support.product import Reply, is_sanitized, wait_until

MIB = 2**20


@pytest.mark.skipif(is_sanitized(), reason="the watch reads the C library's own heap")
def test_an_endless_grpc_message_is_cut_short(serve):
    server = serve("--memory", "64MiB", "--max-request-size", "1MiB")

    trailers = send_part_of_a_call(server, 2**30, 2**28)

    assert trailers[b"grpc-status"] == b"8" and b"max-request-size" in trailers[b"grpc-message"]
    assert server.peak_memory() < 128 * MIB
    assert server.export(cpu_profile()) == Reply()


def test_the_grpc_port_recovers_from_running_out_of_descriptors(serve):
    server = serve(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)))
    with ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(connect(server.grpc))
        wait_until(lambda: "opened again" in server.log)

        server.store(cpu_profile())


def test_an_encoding_that_grpc_does_not_know_is_not_logged(server):
    status = send_part_of_a_call(server, 4, 4, {"grpc-encoding": "zstd"})[b"grpc-status"]

    assert status == b"3"  # the message was read, and is no request
    assert "gRPC:" not in server.log


def test_a_call_to_the_http_port_has_its_senders_address(server):
    server.grpc = server.http
    server.store(cpu_profile())

    (sender,) = server.get("/api/v1/status").json()["senders"]
    assert (sender["peer"], sender["transport"]) == ("127.0.0.1", "grpc")
