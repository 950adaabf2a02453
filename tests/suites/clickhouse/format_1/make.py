"""Makes rows.tar.xz beside it: what a node of format 1 shipped of `old_profiles`, as RowBinary.

    PROFSTORE=BINARY PYTHONPATH=tests:tests/suites/clickhouse /usr/bin/python3 THIS_FILE

BINARY is a build of commit 8cf17e7. It needs Debian's clickhouse-server.
"""

import io
import tarfile
import tempfile
from pathlib import Path

import engines
from fleet import Fleet
from test_meaning import TABLES_OF_FORMAT_1, old_profiles

from support.product import Server


def main():
    with tempfile.TemporaryDirectory() as name, engines.single(Path(name)) as engine:
        fleet = Fleet(engine, "old", lambda *args, db: Server(db, *args), Path(name))
        with fleet.node() as node:
            node.store(old_profiles())
            fleet.settle(node)
        with tarfile.open(Path(__file__).with_name("rows.tar.xz"), "w:xz") as archive:
            for table in TABLES_OF_FORMAT_1:
                rows = engine.run(f"SELECT * FROM {table} FORMAT RowBinary", "old")
                member = tarfile.TarInfo(table)
                member.size = len(rows)
                archive.addfile(member, io.BytesIO(rows))


if __name__ == "__main__":
    main()
