"""Starting and stopping: the file, the ports and signals."""

import signal
import socket
import sqlite3
from contextlib import closing

import pytest

from support.model import NOON, assert_same, cpu_profile
from support.senders import Senders

FREE_PORTS = ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]


def test_start_up_prints_the_collector_settings(server):
    assert server.get("/healthz").status == 200
    server.stop()

    assert "otlp_grpc" in server.stdout
    assert f"endpoint: {server.grpc}" in server.stdout
    assert "service.profilesSupport" in server.stdout


def test_the_views_exist_once_the_ports_are_open(server, db):
    assert db.shell("SELECT count(*) AS n FROM samples") == [{"n": 0}]
    assert db.value("PRAGMA application_id") != 0
    assert db.value("PRAGMA user_version") == 2


def execute(db, script):
    with closing(sqlite3.connect(db.path)) as connection:
        connection.executescript(script)


# How to make each file, and a word of the refusal.
STRANGERS = {
    "text": (lambda db: db.path.write_text("my notes\n" * 100), "not a"),
    "one byte": (lambda db: db.path.write_text("x"), "store"),
    "another database": (lambda db: execute(db, "CREATE TABLE notes(text)"), "not a"),
    "another application": (lambda db: execute(db, "PRAGMA application_id = 7"), "not a"),
    "newer": (lambda db: execute(db.load(cpu_profile()), "PRAGMA user_version = 99"), "newer"),
}


@pytest.mark.parametrize("stranger", STRANGERS)
def test_a_foreign_or_newer_file_is_refused_and_untouched(db, stranger):
    make, word = STRANGERS[stranger]
    make(db)
    before = db.path.read_bytes(), db.path.stat().st_mode

    for command in (
        ["serve", *FREE_PORTS],
        ["import", "-"],
        ["sql", "SELECT 1"],
        ["export", "--format", "otlp"],
    ):
        message = db.run(*command, status=1).stderr
        assert word in message and db.path.name in message, command

    assert (db.path.read_bytes(), db.path.stat().st_mode) == before


def test_a_second_server_on_the_file_is_refused(server, db, tmp_path):
    server.store(cpu_profile())
    link = tmp_path / "another-name.db"
    link.symlink_to(db.path)

    for path in db.path, link:
        message = db.run("serve", *FREE_PORTS, "--db", path, status=1).stderr
        assert path.name in message or db.path.name in message

    server.store(cpu_profile(time=NOON + 1))
    assert db.count("profiles") == 2


@pytest.mark.parametrize("option", ["--grpc", "--http"])
def test_a_taken_port_is_an_error_with_advice(db, option):
    # With SO_REUSEPORT on both sides, as gRPC sets it by default, the port would be shared.
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        result = db.run("serve", *FREE_PORTS, option, address, status=1)

    assert address in result.stderr
    assert "--grpc" in result.stderr and "--http" in result.stderr
    assert not result.stdout


def test_a_restart_gets_its_ports_back_at_once(serve):
    first = serve()
    first.store(cpu_profile())
    first.get("/healthz")
    first.kill()

    serve("--grpc", first.grpc, "--http", first.http).store(cpu_profile())


def test_a_folder_that_does_not_exist_is_named(db, tmp_path):
    db.path = tmp_path / "file" / "profstore.db"
    db.path.parent.touch()

    assert str(db.path) in db.run("serve", *FREE_PORTS, status=1).stderr


@pytest.mark.threaded
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda s: s.name)
def test_a_signal_drains_and_exits_0(server, db, number):
    with Senders(server, lambda i: cpu_profile(time=NOON + i)) as senders:
        senders.await_more(20)
        server.stop(number)

    assert_same(db.export(), [cpu_profile(time=NOON + i) for i in senders.acknowledged])


def test_after_a_clean_stop_the_file_alone_holds_everything(server, db, tmp_path):
    server.store(cpu_profile())
    server.stop()

    db.path = db.path.rename(tmp_path / "moved.db")

    assert db.count("samples") == 1


def test_idle_connections_do_not_delay_a_stop(server):
    def connect(address):
        host, port = address.split(":")
        return socket.create_connection((host, int(port)))

    with connect(server.grpc), connect(server.http):
        server.store(cpu_profile())
        server.stop()
