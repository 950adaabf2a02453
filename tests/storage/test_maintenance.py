"""delete, check and backup."""

import re
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from support.generate import Generator
from support.model import NOON, SECOND, assert_same, cpu_profile
from support.product import BINARY, Database, wait_until
from support.senders import Senders

# They share their stacks' roots, and all the rest of the dictionary.
FLEET = [
    cpu_profile(
        {f"main;serve;{service}": 1, f"main;serve;{service};at-{minute}": 2},
        service,
        time=NOON + minute * 60 * SECOND,
    )
    for minute in range(3)
    for service in ("api", "db")
]
SELECTIONS = {
    "a service": (["--select", '{service.name="api"}'], [1, 3, 5]),
    "from": (["--from", "2026-01-01T12:02:00Z"], [0, 1, 2, 3]),
    "to": (["--to", NOON // SECOND + 60], [2, 3, 4, 5]),
    "all three": (
        [
            "--select",
            '{service.name=~"d."}',
            "--from",
            NOON // SECOND + 60,
            "--to",
            NOON // SECOND + 120,
        ],
        [0, 1, 2, 4, 5],
    ),
    "nothing": (["--select", '{service.name="none"}'], range(6)),
    "everything": (["--all"], []),
}


@pytest.mark.parametrize("selection", SELECTIONS)
def test_delete_leaves_the_rest_unchanged(db, selection):
    arguments, kept = SELECTIONS[selection]
    db.load(*FLEET[:2], FLEET[2:])
    gone = 6 - len(kept)
    counts = f"{gone} profile{'s' * (gone != 1)} with {2 * gone} samples\n"

    assert db.run("delete", *arguments, "--dry-run").stdout == f"would delete {counts}"
    assert db.count("profiles") == 6
    assert db.run("delete", *arguments).stdout == f"deleted {counts}"

    assert_same(db.export(), [FLEET[i] for i in kept])
    db.run("check")


def test_delete_refuses_an_empty_selection(db):
    db.load(FLEET)

    for arguments in [], ["--select", "{}"]:
        assert "--all" in db.run("delete", *arguments, status=2).stderr
    assert db.count("profiles") == 6


def test_delete_and_import_go_through_a_running_server(server, db):
    db.load(FLEET)

    db.run("delete", "--select", '{service.name="api"}')

    assert_same(db.export(), FLEET[1::2])
    wait_until(lambda: db.column("SELECT service_name FROM resources") == ["db"])
    server.store(FLEET)  # what was deleted is no longer a retry
    assert_same(db.export(), FLEET)


def test_deleting_from_random_data(db):
    sent = Generator(4).profiles(30)
    sent = [replace(p, resource={"half": str(i % 2)}) for i, p in enumerate(sent)]
    db.load(sent[:10], sent[10:]).run("delete", "--select", '{half="0"}')

    assert_same(db.export(), sent[1::2])
    db.run("check")


def test_ids_are_not_used_again(db):
    query = "SELECT resource_id, stack_id FROM samples"
    (old,) = db.load(cpu_profile({"old": 1}, "old")).rows(query)
    db.run("delete", "--all")

    (new,) = db.load(cpu_profile({"new": 1}, "new")).rows(query)

    assert new[0] > old[0] and new[1] > old[1]


def test_check_finds_a_missing_row_in_any_table(db, tmp_path):
    db.load(Generator(1).profiles(10)).run("check")
    damaged = Database(tmp_path / "damaged.db")
    unnoticed = []
    tables = db.column("""
        SELECT t.name FROM sqlite_schema t JOIN pragma_table_info(t.name) c
        WHERE t.type = 'table' AND c.name = 'id'""")
    assert len(tables) > 15

    for table in tables:
        damaged.path.write_bytes(db.path.read_bytes())
        with closing(sqlite3.connect(damaged.path)) as connection, connection:
            last = f"DELETE FROM {table} WHERE id = (SELECT max(id) FROM {table})"
            deleted = connection.execute(last).rowcount
        if deleted and damaged.run("check", status=None).status != 1:
            unnoticed.append(table)

    assert not unnoticed


def test_check_finds_a_damaged_page(db):
    data = bytearray(db.load(Generator(1).profiles(10)).path.read_bytes())
    page_size = db.value("PRAGMA page_size")
    start = (db.value("SELECT rootpage FROM sqlite_schema WHERE name = '_stacks'") - 1) * page_size
    data[start : start + 64] = b"\xff" * 64
    db.path.write_bytes(data)

    result = db.run("check", status=1)

    assert re.search("damaged|malformed", result.stdout + result.stderr)


@pytest.mark.threaded
def test_a_backup_during_ingest_is_consistent(server, db, tmp_path):
    def request(number):
        return [cpu_profile({f"main;f{number}": 1}, name, time=NOON + number) for name in "ab"]

    copy = Database(tmp_path / "copy.db")
    with Senders(server, request) as senders:
        senders.await_more(30)
        before = set(senders.acknowledged)
        db.run("backup", copy.path)
        senders.await_more(5)

    numbers = {time - NOON for time in copy.column("SELECT time_unix_nano FROM profiles")}
    assert before <= numbers
    assert_same(copy.export(), [profile for number in numbers for profile in request(number)])
    copy.run("check")
    assert copy.path.stat().st_mode & 0o077 == 0
    # It is a store like any other: it takes new data, and knows a retry.
    assert copy.load(request(0), request(10**6)).count("profiles") == 2 * len(numbers) + 2


def test_a_restored_backup_is_not_mixed_with_the_old_wal(serve, db, tmp_path):
    backup = tmp_path / "backup.db"
    db.load(FLEET[:2]).run("backup", backup)
    server = serve()
    server.store(FLEET)
    server.kill()
    db.path.write_bytes(backup.read_bytes())

    for command in ["list"], ["import", "-"]:
        message = db.run(*command, stdin=b"main 1\n", status=1).stderr
        assert "profstore.db-wal is of another file" in message

    for suffix in "-wal", "-shm":
        Path(f"{db.path}{suffix}").unlink()
    assert_same(db.export(), FLEET[:2])


def test_a_backup_overwrites_nothing(db, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")

    for path in notes, db.load(FLEET).path:
        assert path.name in db.run("backup", path, status=1).stderr

    assert notes.read_text() == "mine"
    assert_same(db.export(), FLEET)


def test_a_size_limit_that_a_store_is_under_costs_it_nothing(db, serve):
    generate = [BINARY.with_name("profstore-bench"), "generate", "--seconds", "100"]
    db.run("import", "-", stdin=subprocess.check_output(generate))
    before = db.count("profiles")
    server = serve("--max-size", int(db.path.stat().st_size / 0.8))
    server.store(*([profile] for profile in FLEET))
    server.stop()
    assert db.count("profiles") == before + len(FLEET)
