"""Stores of format 1: read as they are, and upgraded by a writer."""

import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support import otlp, released
from support.model import assert_same, cpu_profile
from support.product import BINARY, Database, is_sanitized, wait_until

DEFINITIONS = "SELECT name, iif(type = 'view', sql, '') FROM sqlite_schema ORDER BY name"
STATISTICS = "SELECT * FROM sqlite_stat1 ORDER BY 1, 2"


@pytest.fixture
def db(tmp_path):
    return released.store(tmp_path / "released")


def files_of(db):
    return {
        name: db.path.with_name(name).read_bytes() for name in (db.path.name, "profstore.db-wal")
    }


def upgrade(db):
    return db.run("delete", "--select", "service_name=nobody")


def test_an_upgrade_keeps_all_that_was_sent(db, serve):
    before = db.rows("SELECT profile_id, arrival_unix_nano, revision FROM profiles ORDER BY 1, 2")
    cursor = db.rows("SELECT * FROM _shipping")

    server = serve()
    wait_until(lambda: server.get("/api/v1/status").json()["server"]["upgrade_progress"] is None)

    assert db.value("PRAGMA user_version") == 2
    assert_same(db.export(), released.profiles())
    after = db.rows("SELECT profile_id, arrival_unix_nano, revision FROM profiles ORDER BY 1, 2")
    assert after == before
    assert db.value("SELECT count(*) FROM stacks WHERE folded = 'hidden;middle;inner'") == 1
    assert [row[: len(cursor[0])] for row in db.rows("SELECT * FROM _shipping")] == cursor
    db.run("check")


def test_sending_it_all_again_stores_nothing_twice(db):
    """This holds the fingerprints, and the hashes in the store's runs, to those of the release."""
    views = ["profiles", "resources", "stacks", "locations", "functions", "mappings", "attributes"]
    before = {view: db.count(view) for view in views}
    dated = [profile for profile in released.profiles() if profile.time]

    db.load(dated)

    assert {view: db.count(view) for view in views} == before
    db.load([cpu_profile({"main;work": 1}, "go", time=1)])
    assert db.count("stacks") == before["stacks"]
    db.run("check")


def test_an_upgraded_store_is_defined_like_a_new_one(db, tmp_path):
    new = Database(tmp_path / "new.db").load([cpu_profile()])
    with closing(sqlite3.connect(db.path)) as connection:
        connection.executescript("ANALYZE; CREATE VIEW mine AS SELECT count(*) FROM profiles")

    upgrade(db)

    assert [row for row in db.rows(DEFINITIONS) if row[0] != "mine"] == new.rows(DEFINITIONS)
    assert db.rows(STATISTICS) == new.rows(STATISTICS)
    assert db.value("SELECT * FROM mine") == len(released.profiles())


QUESTIONS = [
    ["top", "--select", "service_name=go", "--format", "json"],
    ["top", "--select", "service_name=heap", "--type", "alloc", "--format", "json"],
    ["list", "--format", "json"],
    ["export", "--format", "folded", "--select", "service_name=jvm"],
    ["sql", "SELECT kind, total(value), count(*) FROM samples GROUP BY 1"],
    ["sql", "SELECT function, self FROM top WHERE \"select\" = 'service_name=copies'"],
    ["check"],
]


def test_reading_changes_nothing_and_answers_as_after_the_upgrade(db, tmp_path):
    upgraded = released.store(tmp_path / "upgraded")
    upgrade(upgraded)
    before = files_of(db)

    for question in QUESTIONS:
        assert db.run(*question).stdout == upgraded.run(*question).stdout, question
    assert_same(db.export(), released.profiles())
    assert_same(db.export("--symbolized"), upgraded.export("--symbolized"))
    assert db.run("status", "--format", "json").json()["profiles"] == len(released.profiles())
    db.run("symbols", "missing", "--select", "service_name=go")
    db.run("backup", tmp_path / "backup.db")

    assert files_of(db) == before
    backup = Database(tmp_path / "backup.db")
    assert backup.value("PRAGMA user_version") == 1
    assert_same(backup.export(), released.profiles())


def test_an_unfinished_upgrade_takes_profiles_and_gives_no_wrong_answer(db, serve):
    """A trigger stands in for whatever keeps a backfill from ending."""
    with closing(sqlite3.connect(db.path, isolation_level=None, timeout=60)) as connection:
        connection.execute("""CREATE TRIGGER delay BEFORE UPDATE ON _series
                              BEGIN SELECT raise(ABORT, 'not yet'); END""")
        server = serve()
        wait_until(lambda: server.get("/api/v1/status").json()["server"]["failing"] == ["upgrade"])
        server.store([cpu_profile({"main;work": 100}, "go", time=1)])

        assert "Upgrade   0% done" in db.run("status").stdout
        assert db.value("SELECT sum(value_ns) FROM samples WHERE service_name = 'go'") == 2 * 10**9
        with ThreadPoolExecutor() as pool:
            answer = pool.submit(server.get, "/api/v1/top?select=service_name%3Dheap&type=alloc")
            connection.execute("DROP TRIGGER delay")
            assert answer.result().json()["total"] == 120_000

    wait_until(lambda: server.get("/api/v1/status").json()["server"]["upgrade_progress"] is None)
    db.run("check")


def test_the_release_and_this_build_give_a_profile_the_same_id(tmp_path):
    """An assigned id is the fingerprint, which is a hash over the hashes of all its entries."""
    old = released.store(tmp_path / "released")
    new = Database(tmp_path / "new.db")
    new.run("import", "-", stdin=otlp.frame([p for p in released.profiles() if p.time]))

    query = "SELECT profile_id FROM profiles WHERE service_name != 'undated' ORDER BY 1"
    assert new.column(query) == old.column(query)


@pytest.mark.skipif(is_sanitized(), reason="stock sqlite3 cannot load a sanitized extension")
def test_the_extension_says_what_to_do_with_an_old_store(db):
    extension = BINARY.with_name("profstore.so")
    command = ["sqlite3", "-readonly", db.path, f".load {extension}", "SELECT * FROM top"]

    done = subprocess.run(command, capture_output=True, text=True, check=False)

    assert done.returncode and "older format" in done.stderr
