"""What other programs do to the store's files: remove, replace, analyze, and make read-only."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from support import released
from support.model import NOON, SECOND, assert_same, cpu_profile
from support.product import BINARY, Database, environment, wait_until

FIRST, SECOND_ONE = cpu_profile({"first": 1}), cpu_profile({"second": 1})


def assert_refuses(server, reason):
    reply = server.export([SECOND_ONE])
    assert reply.code == "UNAVAILABLE" and reason in reply.message
    ready = wait_until(lambda: (response := server.get("/readyz")).status == 503 and response)
    assert reason in ready.body.decode()
    assert any(reason in line for line in server.get("/api/v1/status").json()["warnings"])


@pytest.mark.parametrize("suffix", ["-wal", "-shm"])
def test_a_removed_wal_stops_ingest_and_loses_nothing(server, db, suffix):
    server.store([FIRST])

    Path(f"{db.path}{suffix}").unlink()

    assert_refuses(server, f"{suffix} was removed")
    server.kill()
    assert_same(db.export(), [FIRST])


def test_a_store_that_is_moved_away_stays_whole(server, db, tmp_path):
    server.store([FIRST])

    moved = Database(db.path.rename(tmp_path / "moved.db"))

    assert_refuses(server, "was removed")
    server.stop()
    assert_same(moved.export(), [FIRST])


def test_an_idle_server_notices_too(server, db):
    db.path.unlink()

    wait_until(lambda: server.get("/readyz").status == 503)


@pytest.mark.parametrize(
    ("put", "reason"), [(os.replace, "was replaced"), (shutil.copyfile, "was overwritten")]
)
def test_a_backup_put_under_a_running_server_is_not_spoiled(server, db, tmp_path, put, reason):
    server.store([FIRST])
    db.run("backup", tmp_path / "backup.db")
    server.store([cpu_profile({"later": 1})])

    put(tmp_path / "backup.db", db.path)

    assert_refuses(server, reason)
    server.stop()
    assert_same(db.export(), [FIRST])
    db.run("check")


def test_a_checkpoint_by_another_program_is_no_loss(server, db):
    server.store([FIRST])
    with closing(sqlite3.connect(db.path, timeout=60)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    server.store([SECOND_ONE])

    assert_same(db.export(), [FIRST, SECOND_ONE])


def go_profiles(step, services):
    """One second of CPU for each service, sent as both samples and time."""
    settings = {"time": NOON + step * 10 * SECOND}
    return [
        cpu_profile({"main": value}, f"s{n}", sample_type=kind, **settings)
        for n in range(services)
        for value, kind in [(100, ("samples", "count")), (SECOND, ("cpu", "nanoseconds"))]
    ]


@pytest.mark.parametrize("while_serving", [False, True])
def test_analyze_changes_no_result_and_is_undone(db, serve, while_serving):
    query = "SELECT * FROM sqlite_stat1 ORDER BY 1, 2"
    statistics = db.load(go_profiles(0, 50)).rows(query)
    server = serve() if while_serving else None
    with closing(sqlite3.connect(db.path, timeout=60)) as connection:
        connection.execute("ANALYZE")
    server = server or serve()

    server.store(*(go_profiles(step, 200) for step in (1, 2)))

    assert db.value("SELECT sum(value_ns) FROM samples WHERE kind = 'cpu'") == 450 * SECOND
    wait_until(lambda: db.rows(query) == statistics, "the statistics")
    db.run("check")


@pytest.fixture
def read_only():
    """`read_only(db, PROGRAM, ...)` runs that on a copy in a folder that it cannot write to."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(BINARY, folder)

        def run(db, *command):
            folder.chmod(0o755)
            if not (folder / db.path.name).exists():
                Path(shutil.copy(db.path, folder)).chmod(0o444)
            folder.chmod(0o555)
            user = {"user": 65534} if os.getuid() == 0 else {}
            done = subprocess.run(
                command, cwd=folder, env=environment(), capture_output=True, check=False, **user
            )
            assert done.returncode == 0, done.stderr
            return done.stdout.decode()

        yield run


def test_a_stopped_store_reads_from_a_read_only_folder(server, db, read_only):
    server.store([FIRST])
    server.stop()

    assert "first" in read_only(db, "./profstore", "top")
    assert read_only(db, "./profstore", "check") == "ok\n"
    assert read_only(db, "sqlite3", db.path.name, "SELECT leaf FROM stacks") == "first\n"


def test_so_does_one_that_the_release_stopped(tmp_path, read_only):
    db = released.store(tmp_path)
    with closing(sqlite3.connect(db.path)) as connection:
        connection.execute("PRAGMA wal_checkpoint")

    assert "twice" in read_only(db, "./profstore", "top", "--select", "service_name=copies")
