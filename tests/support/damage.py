"""Damages copies of a store, as a failing disk would, and tells what became of them."""

import sqlite3
import struct
from collections import Counter
from dataclasses import dataclass

from support.model import identity
from support.product import Database


@dataclass
class Page:
    table: str
    start: int
    size: int
    is_leaf: bool


def pages(db):
    """Of every table and index that has rows."""
    query = """SELECT name, pgoffset, pgsize, pagetype = 'leaf' FROM dbstat
               WHERE name IN (SELECT name FROM dbstat WHERE ncell) ORDER BY name, path"""
    return [Page(*row) for row in db.rows(query)]


def damaged_copy(db, path, change):
    data = bytearray(db.path.read_bytes())
    change(data)
    path.write_bytes(data)
    return Database(path)


def zeroing(page):
    def change(data):
        data[page.start : page.start + page.size] = bytes(page.size)

    return change


def flipping(page, rng):
    """One bit of the page's cells, which lie at its end."""

    def change(data):
        header = page.start or 100
        (content,) = struct.unpack_from(">H", data, header + 5)
        data[page.start + rng.randrange(content % page.size, page.size)] ^= 1 << rng.randrange(8)

    return change


def all_rows(db):
    """All that any query could read, or None if that fails."""
    tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB '_*' ORDER BY 1"
    try:
        with db.connect() as connection:
            connection.text_factory = lambda data: ("text", data)
            names = [name.decode() for ((_, name),) in connection.execute(tables)]
            rows = [connection.execute(f"SELECT * FROM {name}").fetchall() for name in names]
            return rows, connection.execute("SELECT name, sql FROM sqlite_schema").fetchall()
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return None


def salvaged(db, sent):
    """Salvages `db`, and returns how many profiles were saved. Each must be one of `sent`."""
    saved = Database(db.path.with_name("saved.db"))
    saved.path.unlink(missing_ok=True)
    db.run("salvage", saved.path)
    saved.run("check")
    found = Counter(map(identity, saved.export()))
    assert not found - Counter(map(identity, sent))
    return found.total()
