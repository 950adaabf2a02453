"""An upgrade and a salvage, each cut short at every point."""

import random
import shutil
import signal

import pytest
from disk import Disk
from shim import ALLOCATION, READ, SYNC, WRITE
from test_sweep import positions

from support import released
from support.model import assert_same
from support.product import Database
from workload import LONG

UPGRADE = ["delete", "--select", "service_name=nobody"]
ANSWERS = "SELECT service_name, kind, total(value), count(*) FROM samples GROUP BY 1, 2"
FAULTS = {
    "a kill at a write": (WRITE, {"fatal": 1}),
    "a kill at a sync": (SYNC, {"fatal": 1}),
    "a full disk": (WRITE, {"disk_full": 1, "lasting": 1}),
    "a failed sync": (SYNC, {}),
    "a failed read": (READ, {}),
    "a failed allocation": (ALLOCATION, {}),
}


def finished(db):
    """What the store says once the next writer has had it."""
    db.run(*UPGRADE)
    db.run("check")
    return db.run("export", "--format", "otlp").data, db.rows(ANSWERS)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    db = released.store(tmp_path_factory.mktemp("undisturbed"))
    answers = finished(db)
    assert_same(db.export(), released.profiles())
    return answers


def sweep(shim, fault, attempt):
    """Yields the result of `attempt()` with the fault at each position in turn."""
    operation, settings = FAULTS[fault]
    for name, value in settings.items():
        setattr(shim, name, value)
    count = 0
    for position in positions((20 if operation == ALLOCATION else None) if LONG else 1):
        shim.countdown[operation] = position
        result = attempt()
        was_killed = "fatal" in settings and result.status == -signal.SIGKILL
        failed = shim.disarm() or was_killed
        assert result.status == 0 or was_killed or (failed and result.status == 1), result.stderr
        assert result.status != 1 or result.stderr.strip()
        yield result
        if not failed:
            break
        count += 1
    assert count
    print(f"{fault}: {count} positions")


@pytest.mark.parametrize("fault", FAULTS)
def test_the_next_start_finishes_an_upgrade(shim, tmp_path, expected, fault):
    folder = tmp_path / "store"

    def attempt():
        shutil.rmtree(folder, ignore_errors=True)
        return released.store(folder).run(*UPGRADE, env=shim.env, status=None)

    for _ in sweep(shim, fault, attempt):
        db = Database(folder / "profstore.db")
        assert db.run("export", "--format", "otlp").data == expected[0]
        assert finished(db) == expected


def test_power_cuts_during_an_upgrade(shim, tmp_path, expected):
    shim.env["FAULTS_TRACE"] = trace = tmp_path / "trace"
    trace.touch()
    released.store(tmp_path / "store").run(*UPGRADE, env=shim.env)
    rng, disk, folder = random.Random(1), Disk(trace), tmp_path / "after"
    for name in "profstore.db", "profstore.db-wal":
        disk.synced[name] += released.content(name)

    moments = sorted(rng.sample(range(len(disk.trace)), 200 if LONG else 12))
    for moment in moments:
        while disk.position < moment and disk.step():
            pass
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        disk.cut_power(folder, lambda: rng.random() < 0.5)
        assert finished(Database(folder / "profstore.db")) == expected
    print(f"{len(moments)} power cuts")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_salvage_gives_all_or_nothing(shim, tmp_path, fault):
    """A failure that a retry could cure must never pass for damage."""
    db, new = released.store(tmp_path / "store"), Database(tmp_path / "new.db")
    before = db.path.read_bytes()

    for result in sweep(
        shim, fault, lambda: db.run("salvage", new.path, env=shim.env, status=None)
    ):
        assert db.path.read_bytes() == before
        assert new.path.exists() or result.status
        if new.path.exists():
            assert new.count("profiles") == len(released.profiles())
            assert new.value("SELECT count(*) FROM stacks WHERE leaf = 'inner'") == 1
            new.run("check")
            new.path.unlink()
