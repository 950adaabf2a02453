"""When the reply is sent, seen by holding the disk's sync back."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from shim import SYNC

from support import otlp, ports
from support.product import Reply, free_address, wait_until
from workload import assert_holds, request, stored

AMPLE = 0.5  # seconds for a reply that is not waiting to arrive; too few could only hide a fault


@pytest.fixture
def held(serve, shim):
    """A server whose sync of request 1 hangs, a pool of senders, and the call of request 1."""
    server = serve(env=shim.env)
    server.store(request(0))
    shim.hold_syncs = 1
    with ThreadPoolExecutor(40) as pool:
        call = pool.submit(server.export, request(1))
        wait_until(lambda: shim.syncs_held, "a sync")
        yield server, pool, call
        shim.hold_syncs = 0


def test_neither_a_request_nor_its_retry_is_answered_before_the_sync(held, shim, db):
    server, pool, call = held
    calls = [call, pool.submit(server.export, request(1))]

    assert not wait(calls, AMPLE).done
    assert server.get("/healthz").status == 200
    assert list(stored(db)) == [0]
    shim.hold_syncs = 0

    assert [call.result() for call in calls] == [Reply()] * 2
    assert_holds(db, [0, 1])


def test_waiting_requests_share_a_commit(held, shim, db):
    server, pool, _ = held
    requests = [request(number) for number in range(2, 34)]
    calls = [pool.submit(server.export, data) for data in requests]
    time.sleep(2 * AMPLE)
    before = shim.seen[SYNC]

    shim.hold_syncs = 0

    assert [call.result() for call in calls] == [Reply()] * 32
    assert shim.seen[SYNC] - before <= 16
    assert_holds(db, range(34))


def test_sigterm_waits_for_the_commit_and_its_reply(held, shim, db):
    server, _, call = held

    server.process.send_signal(signal.SIGTERM)
    assert not wait([call], AMPLE).done
    shim.hold_syncs = 0

    assert call.result() == Reply()
    assert server.process.wait() == 0
    assert_holds(db, [0, 1])


def test_a_sender_that_gives_up_may_retry(held, shim, db):
    server, _, _ = held
    with server.connect() as channel:
        abandoned = channel.unary_unary(otlp.EXPORT).future(request(2), timeout=AMPLE)
        assert abandoned.code().name == "DEADLINE_EXCEEDED"
    shim.hold_syncs = 0

    server.store(request(2))

    assert_holds(db, [0, 1, 2])


def test_the_ports_open_only_once_the_store_is_ready(serve, shim):
    addresses = free_address(), free_address()
    shim.hold_syncs = 1
    with ThreadPoolExecutor(1) as pool:
        starting = pool.submit(serve, "--grpc", addresses[0], "--http", addresses[1], env=shim.env)
        try:
            wait_until(lambda: shim.syncs_held, "the store's first sync")
            for address in addresses:
                with pytest.raises(ConnectionRefusedError):
                    ports.connect(address)
        finally:
            shim.hold_syncs = 0

    starting.result().store(request(0))
