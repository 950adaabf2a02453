"""No file of the store is opened a second time, which would drop SQLite's locks."""

import fcntl
import os
import shutil
import sqlite3
import struct
from contextlib import closing

import pytest

from support.model import NOON, cpu_profile
from support.product import wait_until

FLOCK = "hhqqi4x"


def is_locked(path):
    with open(path, "rb") as file:
        question = struct.pack(FLOCK, fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
        return struct.unpack(FLOCK, fcntl.fcntl(file, fcntl.F_GETLK, question))[0] != fcntl.F_UNLCK


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_a_scan_for_symbols_keeps_the_locks(serve, db, tmp_path, link):
    db.load(cpu_profile())
    folder = tmp_path / "elsewhere" if link else tmp_path
    folder.mkdir(exist_ok=True)
    # The scan goes in order of name, so it has passed the store once it knows this file.
    shutil.copy(shutil.which("true"), folder / "z")
    with closing(sqlite3.connect(db.path)) as holds_the_files:
        holds_the_files.execute("PRAGMA journal_mode = WAL")
        holds_the_files.execute("SELECT * FROM profiles").fetchall()
        for suffix in ("", "-shm", "-wal") if link else ():
            link(f"{db.path}{suffix}", folder / f"other{suffix}")
        server = serve("--symbol-dir", folder)
    wait_until(lambda: db.count("_symbol_files"), "the scan")

    assert is_locked(db.path) and is_locked(f"{db.path}-shm")
    with db.connect() as stock:
        stock.execute("SELECT * FROM profiles").fetchall()
    server.store(*([cpu_profile(time=NOON + n)] for n in range(1, 6)))
    server.kill()
    assert db.count("profiles") == 6


def test_commands_do_not_read_their_own_store_as_input(db, tmp_path):
    alias = tmp_path / "alias"
    os.link(db.load(cpu_profile()).path, alias)

    assert "a file of the store itself" in db.run("import", alias, status=2).stderr
    assert "a file of the store itself" in db.run("symbols", "add", alias, status=None).stderr
