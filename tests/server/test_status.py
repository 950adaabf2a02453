"""`profstore status`, and how commands find the server that holds a file."""

import sqlite3
from contextlib import closing

import pytest

from support.model import NOON, SECOND, Profile, Sample, cpu_profile
from support.ports import post
from support.product import Database


def status(db):
    return db.run("status", "--format", "json").json()


def test_without_a_server(db):
    db.load(cpu_profile({"a": 1, "b": 2}), cpu_profile(service="db", time=NOON + 60 * SECOND))

    found, text = status(db), db.run("status").stdout

    assert (found["profiles"], found["samples"], found["resources"]) == (2, 3, 2)
    assert (found["earliest"], found["latest"]) == (NOON, NOON + 60 * SECOND)
    assert found["file_bytes"] == db.path.stat().st_size and found["disk_free_bytes"] > 0
    assert found["server"] is found["days_left"] is None
    assert "2026-01-01T12:00:00Z to 2026-01-01T12:01:00Z" in text and "none is running" in text


def test_days_left_follow_the_growth_so_far(db):
    db.load(cpu_profile(), cpu_profile(time=NOON + 60 * SECOND))
    with closing(sqlite3.connect(db.path)) as connection, connection:
        first = "(SELECT min(id) FROM _windows)"
        connection.execute(
            f"UPDATE _windows SET arrival = arrival - {2 * 86400 * SECOND} WHERE id = {first}"
        )

    found = status(db)

    assert found["bytes_a_day"] == pytest.approx(db.path.stat().st_size / 2, rel=0.1)
    assert found["days_left"] == pytest.approx(
        found["disk_free_bytes"] / found["bytes_a_day"], rel=0.01
    )
    assert "days left" in db.run("status").stdout


def test_senders_and_rejections(server, db):
    hostile = cpu_profile(resource={"service.name": "api\x1b[2J\n", "host.name": "web-1"})
    server.store(hostile, hostile)
    post(server, [cpu_profile(), Profile([Sample("no;values")])])
    for _ in range(3):
        post(server, b"", {"Content-Type": "text/plain"})

    found, text = status(db), db.run("status").stdout

    counts = ["transport", "peer", "requests", "refused_requests", "profiles", "duplicates"]
    assert [[sender[key] for key in counts] for sender in found["senders"]] == [
        ["http", "127.0.0.1", 4, 3, 1, 0],
        ["grpc", "127.0.0.1", 2, 0, 1, 1],
    ]
    repeated, partial = found["rejections"]
    assert (repeated["count"], repeated["reason"]) == (3, "unsupported")
    assert partial["reason"] == "invalid" and "values" in partial["message"]
    assert "web-1" in text and r"api\x1b[2J\n" in text and repeated["message"] in text
    assert server.get("/api/v1/status").json()["senders"] == found["senders"]


def test_a_failing_sender_floods_neither_the_log_nor_the_status(server, db):
    for number in range(100):
        post(server, b"", {"Content-Encoding": f"zip{number}"})

    rejections = status(db)["rejections"]

    assert len(rejections) == 32 and "zip99" in rejections[0]["message"]
    assert 1 <= server.log.count("zip") <= 20 and "zip99" not in server.log


def test_ready_only_while_a_server_runs(serve, db):
    db.run("status", "--ready", status=1)
    server = serve()
    assert db.run("status", "--ready").stdout == ""

    server.kill()  # leaves its address behind

    db.run("status", "--ready", status=1)
    assert status(db)["server"] is None
    assert db.load(cpu_profile()).count("profiles") == 1


def test_commands_find_the_server_by_any_name_of_the_file(serve, tmp_path):
    deep = tmp_path / ("long" * 50)
    deep.mkdir()
    serve(db=Database(deep / "store.db"))
    link = Database(tmp_path / "link.db")
    link.path.symlink_to(deep / "store.db")

    link.run("import", "-", stdin=b"main;work 1\n")

    (sender,) = status(link)["senders"]
    assert (sender["peer"], sender["revision"], sender["profiles"]) == ("local", "folded", 1)
