"""Real cumulative dumps over a restart count what `go tool pprof -base` shows."""

import random
import subprocess

import pytest
from test_go_tools import assert_same_rows, go, our_rows, report, rows_of

from support import pprof
from support.product import Database

LIVES = {"first": 4, "second": 2}  # how many dumps each writes
TYPES = [
    ("heap", "alloc", "alloc_space", "bytes"),
    ("mutex", "mutex", "delay", "nanoseconds"),
    ("block", "block", "delay", "nanoseconds"),
]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The folder of the dumps, and a store that got them out of order and some twice."""
    folder = tmp_path_factory.mktemp("dumps")
    go("build", "-buildvcs=false", "-o", folder / "program", "./dumps")
    for life, rounds in LIVES.items():
        subprocess.run([folder / "program", life, str(rounds)], cwd=folder, check=True)
    files = sorted(folder.glob("*-*"))
    db = Database(folder / "store.db")
    db.run("import", "--service", "go", *random.Random(1).sample(files * 2, 2 * len(files)))
    return folder, db


@pytest.mark.parametrize(("name", "type", "sample_type", "unit"), TYPES)
def test_each_dump_counts_its_increase(recorded, name, type, sample_type, unit):
    folder, db = recorded
    for life, rounds in LIVES.items():
        for number in range(rounds):
            path = folder / f"{life}-{number}.{name}"
            base = [f"-base={folder}/{life}-{number - 1}.{name}"] if number else []
            top = report(path, "-top", f"-sample_index={sample_type}", f"-unit={unit}", *base)
            time = pprof.meaning(path.read_bytes())[0]["time_nanos"]
            ours = our_rows(db, "--type", type, "--from", time, "--to", time + 1)
            assert_same_rows(ours, rows_of(top))


def test_lock_and_plain_sql_count_each_wait_once(recorded):
    folder, db = recorded
    last = [folder / f"{life}-{rounds - 1}.mutex" for life, rounds in LIVES.items()]
    theirs = sum(
        own for path in last for own, _ in rows_of(report(path, "-top", "-unit=ns")).values()
    )
    assert sum(own for own, _ in our_rows(db, "--type", "lock").values()) == theirs
    assert db.value("SELECT sum(value_ns) FROM samples WHERE kind = 'lock'") == theirs
