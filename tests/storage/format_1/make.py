"""Makes the files beside it: a store of format 1 that uses every feature, and its exports.

    PROFSTORE=BINARY PYTHONPATH=tests /usr/bin/python3 tests/storage/format_1/make.py

BINARY is a build of commit 8cf17e7. It needs gcc, and Debian's clickhouse-server.
"""

import lzma
import tempfile
from dataclasses import replace
from pathlib import Path

from suites.clickhouse import engines
from support import pprof
from support.generate import Generator
from support.model import NOON, SECOND, Profile, Sample, cpu_profile
from support.native import profile_of
from support.product import Database, Server, wait_until
from symbols.test_symbols import build

HERE = Path(__file__).parent
MINUTE = 60 * SECOND


def go_heap_dump(minute, allocated):
    """As Go writes it: counted from the start of the process, with no duration."""
    names = ["alloc_objects/count", "alloc_space/bytes", "inuse_objects/count", "inuse_space/bytes"]
    return pprof.build(
        sample_type=[dict(zip(["type", "unit"], n.split("/"), strict=True)) for n in names],
        sample=[{"location_id": [1], "value": [allocated // 1000, allocated, 1, 500]}],
        location=[{"id": 1, "line": [{"function_id": 1}]}],
        function=[{"id": 1, "name": "grow"}],
        period_type={"type": "space", "unit": "bytes"},
        period=524288,
        time_nanos=NOON + minute * MINUTE,
    ).SerializeToString()


def profiles_with_known_totals():
    def of(service, kind, value, **settings):
        settings = {"resource": {"service.name": service}, "sample_type": kind} | settings
        return Profile([Sample("main;work", [value])], **settings)

    untimed = {"period": 0, "period_type": ("", "")}
    return [
        # One second of CPU, sent twice over.
        of("go", ("samples", "count"), 100),
        of("go", ("cpu", "nanoseconds"), SECOND),
        # Two measurements, of which format 1 hides one.
        of("jvm", ("allocations", "bytes"), 1000, **untimed),
        of("jvm", ("malloc", "bytes"), 9000, **untimed),
        *(
            of("live", ("live", "count"), 100, time=NOON + n * MINUTE, duration=0, **untimed)
            for n in range(3)
        ),
        *[cpu_profile({"main;twice": 1}, "copies")] * 2,
    ]


def filler(number):
    """Enough of these make the store write its hashes as a run."""
    stacks = {f"main;a{number};b{i // 100};c{i % 100}": 1 for i in range(10_000)}
    return cpu_profile(stacks, "deleted", time=NOON + number)


def fill(server, db, folder):
    random = [replace(p, time=p.time or NOON) for p in Generator(1).profiles(30)]
    app = build(folder, "app", f"-ffile-prefix-map={folder}=/src")
    server.export(random[:20])
    server.store(profiles_with_known_totals(), [profile_of(app.ebpf([app.marked]))])
    server.store([cpu_profile({"main;undated": 1}, "undated", time=0)])
    for minute, allocated in enumerate([100_000, 110_000, 120_000]):
        db.run("import", "-", "--service", "heap", stdin=go_heap_dump(minute, allocated))
    db.run("symbols", "add", app.debug)

    server.store(*([filler(number)] for number in range(6)))
    shipped = "SELECT (SELECT next_part FROM _shipping) > max(id) FROM _parts"
    wait_until(lambda: db.value(shipped), "shipping")
    db.run("delete", "--select", "service_name=deleted")
    wait_until(lambda: db.value("SELECT collected = deletions FROM _store"), "the collection")
    wait_until(lambda: not db.value("PRAGMA freelist_count"), "the file to shrink")
    wait_until(lambda: not Path(f"{db.path}-wal").stat().st_size, "a checkpoint")
    server.export(random[20:])


def main():
    with tempfile.TemporaryDirectory() as name, engines.single(Path(name)) as engine:
        db = Database(Path(name) / "profstore.db")
        server = Server(db, "--memory", "32MiB", "--clickhouse", engine.url())
        try:
            fill(server, db, Path(name))
        finally:
            server.kill()
        files = {
            name: db.path.with_name(name).read_bytes()
            for name in ("profstore.db", "profstore.db-wal")
        }
        assert db.value("PRAGMA user_version") == 1 and files["profstore.db-wal"]
        assert all(
            map(db.count, ["_runs", "_location_symbols", "_shipping", "_links", "_payloads"])
        )
        files["export.otlp"] = db.run("export", "--format", "otlp").data
    for name, content in files.items():
        (HERE / f"{name}.xz").write_bytes(lzma.compress(content))


if __name__ == "__main__":
    main()
