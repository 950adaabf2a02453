"""The store that release 0.1.0 wrote, in format 1: see tests/storage/format_1/make.py."""

import lzma
from functools import cache

from support import otlp
from support.product import ROOT, Database

FOLDER = ROOT / "tests" / "storage" / "format_1"


@cache
def content(name):
    return lzma.decompress((FOLDER / f"{name}.xz").read_bytes())


def store(folder):
    """A fresh copy in `folder`, with the WAL that a kill left."""
    folder.mkdir(exist_ok=True)
    for name in "profstore.db", "profstore.db-wal":
        (folder / name).write_bytes(content(name))
    return Database(folder / "profstore.db")


@cache
def profiles():
    """What that release exported from it."""
    requests = otlp.unframe(content("export.otlp"))
    return [profile for request in requests for profile in otlp.decode(request)]
