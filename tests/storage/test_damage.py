"""check, the scrub and salvage. tests/suites/faults damages every table, many times."""

import random
import sqlite3
from contextlib import closing

import pytest

from support import damage, released
from support.generate import Generator
from support.model import NOON, SECOND, assert_same, cpu_profile
from support.product import Database, wait_until

PROFILES = [
    cpu_profile({f"main;f{k}": 100 * n + k + 1 for k in range(3)}, time=NOON + n * 10 * SECOND)
    for n in range(600)
]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return Database(tmp_path_factory.mktemp("sound") / "sound.db").load(PROFILES)


def execute(db, script):
    with closing(sqlite3.connect(db.path, timeout=60)) as connection:
        connection.executescript(script)


def flip_name(data, name=b"compress"):
    data[data.index(name)] ^= 1


def test_check_finds_a_changed_name(db, tmp_path):
    db.load([cpu_profile({"main;compress": 1})])

    result = damage.damaged_copy(db, tmp_path / "copy.db", flip_name).run("check", status=1)

    assert "_strings" in result.stdout and "profstore salvage" in result.stderr


@pytest.mark.parametrize("table", ["_parts", "_stacks", "_locations", "_series", "sqlite_schema"])
def test_no_flipped_bit_passes_check(sound, tmp_path, table):
    rng, rows = random.Random(table), damage.all_rows(sound)
    pages = [page for page in damage.pages(sound) if page.table == table]
    noticed = 0
    for _ in range(4):
        copy = damage.damaged_copy(
            sound, tmp_path / "copy.db", damage.flipping(rng.choice(pages), rng)
        )
        status = copy.run("check", status=None).status
        noticed += status == 1
        # A flip in a comment of the schema changes no row.
        assert status == 1 or damage.all_rows(copy)[0] == rows[0]
    assert noticed


def test_check_finds_a_changed_view(db):
    execute(
        db.load([cpu_profile()]), "DROP VIEW resources; CREATE VIEW resources AS SELECT 1 AS one"
    )

    assert "resources" in db.run("check", status=1).stdout
    assert db.load([cpu_profile(time=1)]).column("SELECT service_name FROM resources") == ["api"]


def test_damage_from_before_an_upgrade_is_found_before_and_after_it(tmp_path):
    db = released.store(tmp_path)
    execute(db, "UPDATE _strings SET text = 'thrice' WHERE text = 'twice'")

    assert db.run("check", status=1).stdout.count("is not as it was sent") == 2
    db.load([cpu_profile()])
    assert db.run("check", status=1).stdout.count("is not as it was sent") == 2


def failing(server):
    return server.get("/api/v1/status").json()["server"]["failing"]


def test_the_scrub_reports_damage(db, serve):
    db.load([cpu_profile({"main;compress": 1})])
    damage.damaged_copy(db, db.path, flip_name)

    server = serve()

    assert wait_until(lambda: failing(server)) == ["scrub"]
    assert "scrub is failing: the store is damaged (rows of _strings" in db.run("status").stdout
    assert b'profstore_upkeep_failing{duty="scrub"} 1\n' in server.get("/metrics").body
    server.store([cpu_profile(time=1)])
    assert failing(server) == ["scrub"]


def test_the_scrub_passes_a_sound_store(db, serve):
    db.load(Generator(2).profiles(20))

    server = serve()

    wait_until(lambda: b"profstore_scrub_passes_total 1\n" in server.get("/metrics").body)
    assert failing(server) == []


def test_a_failing_retention_shows_until_it_succeeds(db, serve):
    refusal = "CREATE TRIGGER refuse BEFORE DELETE ON _parts BEGIN SELECT raise(ABORT, 'no'); END"
    execute(db.load([cpu_profile()]), refusal)

    server = serve("--retention", "1s")

    assert wait_until(lambda: failing(server)) == ["retention"]
    assert b'profstore_upkeep_failing{duty="retention"} 1\n' in server.get("/metrics").body
    execute(db, "DROP TRIGGER refuse")
    wait_until(lambda: not failing(server) and not db.count("profiles"))


def test_failing_summaries_show(db, serve):
    refusal = """CREATE TRIGGER refuse BEFORE INSERT ON _summary_chunks
                 BEGIN SELECT raise(ABORT, 'no'); END"""
    execute(db.load([cpu_profile()]), refusal)

    server = serve()

    assert wait_until(lambda: failing(server)) == ["summaries"]


def test_salvage_of_a_sound_store_keeps_everything(tmp_path):
    old, new = released.store(tmp_path / "old"), Database(tmp_path / "new.db")

    result = old.run("salvage", new.path)

    assert result.stdout.startswith(f"saved {len(released.profiles())} profiles")
    assert result.stdout.endswith("lost none\n")
    assert_same(new.export(), released.profiles())
    query = """SELECT iif(service_name = 'undated', time_unix_nano, profile_id), arrival_unix_nano,
                      revision FROM profiles ORDER BY 1, 2"""
    assert new.rows(query) == old.rows(query)
    assert new.value("SELECT count(*) FROM stacks WHERE folded = 'hidden;middle;inner'") == 1
    new.run("check")
    assert "exists already" in old.run("salvage", new.path, status=1).stderr


def test_salvage_loses_just_the_profiles_on_a_zeroed_page(sound, tmp_path):
    page = [p for p in damage.pages(sound) if p.table == "_parts" and p.is_leaf][2]
    on_page = sound.value("SELECT ncell FROM dbstat WHERE pgoffset = ?", page.start)
    copy = damage.damaged_copy(sound, tmp_path / "copy.db", damage.zeroing(page))
    before = copy.path.read_bytes()

    assert damage.salvaged(copy, PROFILES) == len(PROFILES) - on_page

    report = copy.run("salvage", tmp_path / "again.db").stdout
    assert report.endswith(f"lost {on_page}\n") and "missing between 2026-01-01" in report
    assert copy.path.read_bytes() == before


@pytest.mark.parametrize("table", ["sqlite_schema", "_parts", "_windows", "_epochs", "_layouts"])
def test_salvage_needs_no_page_that_holds_only_pointers_or_derived_rows(sound, tmp_path, table):
    root = next(page for page in damage.pages(sound) if page.table == table)
    assert not root.is_leaf or table in ("_epochs", "_layouts")

    copy = damage.damaged_copy(sound, tmp_path / "copy.db", damage.zeroing(root))

    copy.run("check", status=1)
    assert damage.salvaged(copy, PROFILES) == len(PROFILES)


def test_salvage_leaves_out_a_profile_that_was_changed(db, tmp_path):
    sent = [cpu_profile({"main;compress": 1}, "zip"), cpu_profile({"main;parse": 1})]
    copy = damage.damaged_copy(db.load(sent), tmp_path / "copy.db", flip_name)

    result = copy.run("salvage", tmp_path / "new.db")

    assert "a profile of zip at 2026-01-01" in result.stdout and result.stdout.endswith("lost 1\n")
    assert_same(Database(tmp_path / "new.db").export(), sent[1:])


def test_salvage_keeps_what_users_have_chosen(server, db, tmp_path):
    setting = '{"setting": {"name": "theme", "value": "dark"}}'
    headers = {"Content-Type": "application/json"}
    assert (
        server.request("POST", "/settings.v1.SettingsService/Set", setting, headers).status == 200
    )
    new = Database(tmp_path / "new.db")

    db.run("salvage", new.path)

    assert new.rows("SELECT name, value FROM _settings") == [("theme", "dark")]


def test_salvage_refuses_another_programs_database(db, tmp_path):
    execute(db, "CREATE TABLE notes (text)")

    assert "not a profstore" in db.run("salvage", tmp_path / "new.db", status=1).stderr
    assert list(tmp_path.glob("new.db*")) == []
