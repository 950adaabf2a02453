"""A node whose ClickHouse is down. tests/suites/clickhouse has real ones."""

import socket
import time

import pytest

from support.model import NOON, SECOND, Profile, cpu_profile
from support.product import run, wait_until


@pytest.fixture
def down():
    """The options for a ClickHouse whose port refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://node:s3cret@127.0.0.1:{reserved.getsockname()[1]}"
        yield ["--clickhouse", url, "--clickhouse-interval", "20ms"]


def test_an_outage_shows_as_lag_and_retention_waits_for_it(serve, db, down):
    server = serve(*down, "--retention", "1s")
    server.store([cpu_profile()])

    def shipping():
        return server.get("/api/v1/status").json()["clickhouse"]

    wait_until(lambda: shipping()["lag_seconds"] > 1.5, "the lag to pass the retention")
    time.sleep(1.2)  # upkeep runs every second
    assert db.count("profiles") == 1
    assert "cannot reach ClickHouse" in shipping()["failure"]
    assert "\nprofstore_clickhouse_lag_seconds " in server.get("/metrics").body.decode()

    status, answer = db.run("status").stdout, server.get("/api/v1/top")
    assert "with a lag of" in status
    assert answer.status == 503
    assert "s3cret" not in status + server.log + answer.body.decode()


def test_at_the_size_limit_it_pushes_back_rather_than_drop_unshipped_data(serve, db, down):
    server = serve(*down, "--max-size", "2MB")
    for stored in range(100):
        profile = Profile(time=NOON + stored * SECOND, payload_format="x", payload=bytes(100_000))
        if (reply := server.export([profile])).code != "OK":
            break
    assert reply.code == "UNAVAILABLE"
    assert 5 < stored == db.count("profiles")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--clickhouse", "tcp://node:s3cret@127.0.0.1:9000"], "HTTP port"),
        (["--clickhouse", "http://127.0.0.1:1", "--clickhouse-database", "a`b"], "only letters"),
    ],
)
def test_wrong_settings_are_refused(options, message):
    stderr = run("top", *options, status=2).stderr
    assert message in stderr
    assert "s3cret" not in stderr
