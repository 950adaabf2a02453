"""SQL over HTTP: it only reads, keeps to its limits, and holds nothing up."""

import http.client
import time
from contextlib import ExitStack, closing
from urllib.parse import urlencode

import pytest

from support.model import NOON, cpu_profile
from support.product import wait_until

NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
ENDLESS = NUMBERS + "SELECT count(*) FROM n, profiles"


def sql(server, statement, status=200, **parameters):
    response = server.request("POST", f"/api/v1/sql?{urlencode(parameters)}", statement.encode())
    assert response.status == status, response.body
    return response


def test_rows_come_in_every_format(server):
    server.store([cpu_profile({"main;=a": 2})])
    statement = "SELECT function, self, time_unix_nano + 1 AS t FROM top(''), profiles LIMIT 1"
    rows = [{"function": "=a", "self": 20_000_000, "t": NOON + 1}]
    answer = {"rows": rows, "columns": ["function", "self", "t"], "truncated": False}
    assert sql(server, statement).json() == answer
    assert server.get("/api/v1/sql?" + urlencode({"query": statement})).json() == answer
    assert sql(server, statement, format="json").json() == rows
    csv = f"function,self,t\n'=a,20000000,{NOON + 1}\n"
    assert sql(server, statement, format="csv").body.decode() == csv
    assert sql(server, "SELECT 1 AS a WHERE 0").json()["columns"] == ["a"]
    assert "not both" in sql(server, "SELECT 1", 400, query="SELECT 2").json()["error"]


def test_nothing_can_be_changed_or_opened(server, tmp_path):
    server.store([cpu_profile()])
    table = server.db.column("SELECT name FROM sqlite_schema WHERE type = 'table'")[0]
    other = tmp_path / "other.db"
    for statement in (
        f"DELETE FROM {table}",
        f"DELETE FROM {table} RETURNING 1",
        "DROP VIEW samples",
        "CREATE TEMP TABLE t(a)",
        f"ATTACH '{other}' AS other",
        f"VACUUM INTO '{other}'",
        "PRAGMA journal_mode = DELETE",
        "PRAGMA hard_heap_limit = 1",
        "PRAGMA wal_checkpoint(TRUNCATE)",
        f"SELECT load_extension('{other}')",
        f"SELECT readfile('{server.db.path}')",
        "SELECT 1; DROP VIEW samples",
        "BEGIN",
    ):
        assert sql(server, statement, 400).json()["error"]
    assert not other.exists()
    assert sql(server, "SELECT count(*) AS n FROM samples").json()["rows"] == [{"n": 1}]


def test_the_limits_are_the_servers_or_lower(serve):
    server = serve("--sql-max-rows", 5, "--sql-timeout", "1d", "--memory", "32MiB")
    server.store([cpu_profile()])
    numbers = NUMBERS + "SELECT i FROM n"
    for asked, given in ((0, 5), (3, 3), (9, 5)):
        answer = sql(server, numbers, limit=asked).json()
        assert (len(answer["rows"]), answer["truncated"]) == (given, True)
    assert not sql(server, numbers + " LIMIT 5").json()["truncated"]
    assert sql(server, numbers, format="csv", limit=2).body == b"i\n1\n2\n"
    assert "--sql-max-rows" in sql(server, numbers, 413, format="csv").json()["error"]
    assert "--memory" in sql(server, "SELECT hex(zeroblob(50000000))", 413).json()["error"]


@pytest.mark.parametrize(("ours", "theirs"), [("100ms", "1h"), ("1h", "100ms")])
def test_the_shorter_time_limit_holds(serve, ours, theirs):
    server = serve("--sql-timeout", ours)
    server.store([cpu_profile()])
    response = server.request("POST", f"/api/v1/sql?timeout={theirs}", ENDLESS)
    assert "limit of 100" in response.json()["error"]


@pytest.mark.threaded
def test_queries_never_hold_up_ingest_and_end_with_their_connection(serve):
    server = serve("--sql-timeout", 0)
    server.store([cpu_profile()])

    def is_busy():
        before = server.cpu_seconds()
        time.sleep(0.2)
        return server.cpu_seconds() > before

    with ExitStack() as clients:
        for _ in range(12):
            client = clients.enter_context(closing(http.client.HTTPConnection(server.http)))
            client.request("POST", "/api/v1/sql", ENDLESS)
        wait_until(is_busy, "the queries to start")
        server.store([cpu_profile(service="during")])
        assert server.request("POST", "/api/v1/import", b"a 1\n").status == 200
    wait_until(lambda: not is_busy(), "the queries to stop")
    assert sql(server, "SELECT count(*) AS n FROM profiles").json()["rows"] == [{"n": 3}]
