"""Clients that are slow, silent or gone cost the others nothing."""

import base64
import gzip
import resource
import socket
from contextlib import ExitStack
from urllib.parse import quote

import pytest

from support import otlp
from support.model import NOON, assert_same, cpu_profile
from support.ports import (
    OTLP_PATH,
    PROTOBUF,
    begin,
    connect,
    is_closed,
    metrics,
    post,
    receive,
    send_part_of_a_call,
)
from support.product import run, wait_until

MIB = 2**20
COUNT = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) "
ENDLESS_ROWS = "/api/v1/sql?format=csv&query=" + quote(COUNT + "SELECT hex(zeroblob(9999)) FROM c")
ENDLESS_WORK = "/api/v1/sql?query=" + quote(COUNT + "SELECT count(*) FROM c")


def memory(server, use):
    """Background jobs keep a few KiB of the queries' budget, and a statement takes 256 at least."""
    used = metrics(server)[f'profstore_memory_bytes{{use="{use}"}}']
    return 0 if use == "queries" and used < MIB / 8 else used


def begin_upload(server, size):
    return begin(server, "POST", OTLP_PATH, PROTOBUF | {"Content-Length": size})


@pytest.mark.threaded
def test_stalled_clients_run_out_of_time(serve):
    server = serve("--client-timeout", "1s")
    with begin_upload(server, 100) as upload, begin(server, "GET", ENDLESS_ROWS) as download:
        upload.sendall(b"part")
        assert download.recv(12) == b"HTTP/1.1 200"
        server.store(cpu_profile())

        trailers = send_part_of_a_call(server, 100, 4)

        assert trailers[b"grpc-status"] == b"14" and b"client-timeout" in trailers[b"grpc-message"]
        assert b"RetryInfo" in decode_details(trailers)
        assert is_closed(upload)
        wait_until(lambda: memory(server, "queries") == memory(server, "ingest") == 0)


def decode_details(trailers):
    return base64.b64decode(trailers[b"grpc-status-details-bin"] + b"==")


def test_a_stalled_upload_gives_its_memory_to_a_newer_one(serve, db):
    server = serve("--memory", "64MiB", "--max-request-size", "8MiB")
    large = cpu_profile(payload_format="raw", payload=bytes(6 * MIB))
    with begin_upload(server, 8 * MIB) as stalled:
        stalled.sendall(bytes(8 * MIB - 1))
        wait_until(lambda: memory(server, "ingest") >= 8 * MIB)
        server.store(cpu_profile())
        assert post(server, cpu_profile()).status == 200

        wait_until(lambda: post(server, large).status == 200)

        stalled.sendall(b"\0")
        response = receive(stalled)
    assert (response.status, response.headers["Retry-After"]) == (503, "1")
    assert_same(db.export(), [cpu_profile(), large])


def test_idle_connections_make_way(serve):
    server = serve(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200)))
    with ExitStack() as stack:
        idle = [stack.enter_context(connect(server.http)) for _ in range(300)]

        assert post(server, cpu_profile()).status == 200
        server.store(cpu_profile())
        assert is_closed(idle[0])


@pytest.mark.threaded
@pytest.mark.threaded
def test_clients_that_do_not_read_block_no_other_query(server):
    with ExitStack() as stack:
        for _ in range(12):
            peer = stack.enter_context(begin(server, "GET", ENDLESS_ROWS))
            assert peer.recv(12) == b"HTTP/1.1 200"

        assert server.get("/api/v1/sql?format=csv&query=SELECT+1").body == b"1\n1\n"

    wait_until(lambda: memory(server, "queries") == 0)


def test_clients_that_do_not_read_lose_their_memory_when_it_is_short(serve):
    server = serve("--memory", "64MiB", "--client-timeout", "1h", "--sql-timeout", "1h")
    query = "/api/v1/sql?query=" + quote("SELECT length(randomblob(3000000))")
    with ExitStack() as stack:
        for _ in range(12):  # at over 2 MiB each, more than half of the 32 MiB for queries
            stack.enter_context(begin(server, "GET", ENDLESS_ROWS)).recv(12)

        wait_until(lambda: memory(server, "queries") <= 16 * MIB)

        assert server.get(query).status == 200


@pytest.mark.threaded
def test_a_query_ends_when_its_client_leaves_or_the_server_stops(serve):
    server = serve("--sql-timeout", "1h")
    with begin(server, "GET", ENDLESS_WORK):
        wait_until(lambda: memory(server, "queries") > 0)
    wait_until(lambda: memory(server, "queries") == 0)

    with begin(server, "GET", ENDLESS_WORK) as peer:
        wait_until(lambda: memory(server, "queries") > 0)
        server.stop()
        assert receive(peer).status == 503


@pytest.mark.threaded
def test_a_long_reply_is_streamed_whole(server):
    query = quote(COUNT + "SELECT n, printf('%.*c', 200, 'x') AS x FROM c LIMIT 20000")
    expected = "n,x\n" + "".join(f"{n},{'x' * 200}\n" for n in range(1, 20001))

    for headers, decode in ({}, bytes), ({"Accept-Encoding": "gzip"}, gzip.decompress):
        response = server.get(f"/api/v1/sql?format=csv&query={query}", headers)
        assert response.headers["Transfer-Encoding"] == "chunked"
        assert decode(response.body) == expected.encode()


def test_a_reply_that_fails_midway_does_not_look_whole(server):
    query = COUNT + "SELECT hex(zeroblob(999)), iif(n < 2000, 0, json('{' || n)) FROM c"

    assert "incomplete" in run("sql", "--server", server.url, query, status=1).stderr
    assert "malformed JSON" in server.log


def test_sql_stays_within_the_budget(serve):
    server = serve("--memory", "32MiB")
    query = COUNT + "SELECT length(group_concat(hex(zeroblob(9999)))) FROM c"

    response = server.get(f"/api/v1/sql?query={quote(query)}")

    assert response.status == 413 and "--memory" in response.json()["error"]
    wait_until(lambda: memory(server, "queries") == 0)


@pytest.mark.threaded
def test_a_stop_lets_an_upload_finish(server, db):
    data = otlp.encode(cpu_profile(time=NOON + 1))
    with begin_upload(server, len(data)) as peer:
        peer.sendall(data[:10])
        wait_until(lambda: memory(server, "ingest") > 0)
        server.process.terminate()
        wait_until(lambda: server.get("/readyz").status == 503)
        assert post(server, cpu_profile()).status == 503

        peer.sendall(data[10:])
        peer.shutdown(socket.SHUT_WR)

        assert receive(peer).status == 200
    server.stop()
    assert db.column("SELECT time_unix_nano FROM profiles") == [NOON + 1]
