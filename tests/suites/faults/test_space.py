"""Retention, the size limit, a full disk and the WAL."""

import base64
import itertools
import random
import re
import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from shim import WRITE

from support import ports, wire
from support.model import SECOND, UINT64_MAX, assert_same, cpu_profile
from support.product import Database, Reply, wait_until
from support.senders import Senders
from workload import (
    DAY,
    LONG,
    MIB,
    assert_holds,
    assert_sound,
    novel,
    profiles,
    request,
    size_on_disk,
    stored,
)

DICTIONARIES = ["resources", "stacks", "locations", "functions", "mappings", "attributes"]


def sizes(db):
    return {name: db.count(name) for name in [*DICTIONARIES, "_strings"]}


@contextmanager
def watching(measure):
    """Measures every millisecond. Gives the list of results."""
    results, done = [], threading.Event()

    def watch():
        while not done.wait(0.001):
            results.append(measure())

    with ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(watch)
        try:
            yield results
        finally:
            done.set()
        watcher.result()


def test_nothing_is_deleted_by_default(serve, shim, db):
    shim.clock_shift = -3650 * DAY
    db.run("import", "-", stdin=request(0), env=shim.env)

    server = serve()
    server.store(*map(request, range(1, 10)))
    server.stop()

    assert_holds(db, range(10))


def test_retention_drops_the_old_and_gives_its_space_back(serve, shim, db, tmp_path):
    server = serve("--retention", "14d", env=shim.env)
    server.store(*map(request, range(45)), *map(novel, range(1000, 1020)))
    shim.time_passed = 10 * DAY
    server.store(*map(request, range(45, 60)))
    assert len(stored(db)) == 80
    full = db.value("PRAGMA page_count")
    reference = Database(tmp_path / "reference.db").load(*map(request, range(45, 60)))

    shim.time_passed = 15 * DAY

    wait_until(lambda: set(stored(db)) == set(range(45, 60)), "expiry")
    # A few old stacks stay, with their frames, because newer ones begin with them.
    needed = sizes(reference)
    wait_until(lambda: all(n <= 1.3 * needed[k] for k, n in sizes(db).items()), "collection")
    wait_until(lambda: db.path.stat().st_size < full * db.value("PRAGMA page_size") / 4, "space")
    assert_sound(db)
    # The server must not still believe in the entries that it collected.
    server.store(*map(request, range(45)))
    assert_holds(db, range(60))
    assert_sound(db)
    assert sizes(db) == sizes(reference.load(*map(request, range(45))))


def test_entries_that_return_while_they_are_being_collected(serve, shim, db):
    server = serve("--retention", "1d", env=shim.env)
    rng = random.Random(1)
    for day in range(1, 30 if LONG else 7):
        shim.time_passed = 2 * day * DAY
        wait_until(lambda day=day: min(stored(db), default=100 * day) >= 100 * day, "expiry")
        numbers = rng.sample(range(30), 15)
        server.store(*(novel(n, 100 * day + i) for i, n in enumerate(numbers)))

        db.run("check")
        leaves = db.column("SELECT leaf FROM samples JOIN stacks USING (stack_id)")
        assert sorted(leaves) == sorted(
            f"function-{n:08}-{i}" for n in numbers for i in range(2000)
        )
        assert db.value("SELECT count(*) - count(DISTINCT name) FROM functions") == 0


def test_a_senders_wrong_clock_neither_erases_nor_pins(serve, shim, db):
    server = serve("--retention", "14d", env=shim.env)
    server.store(cpu_profile(service="marker"))
    shim.time_passed = 10 * DAY
    now = db.value("SELECT arrival_unix_nano FROM profiles") + 10 * DAY * SECOND
    sent = [cpu_profile(time=time) for time in (now, 1, now + 3650 * DAY * SECOND, UINT64_MAX)]
    server.store(*sent)

    shim.time_passed = 15 * DAY
    wait_until(lambda: "marker" not in db.column("SELECT service_name FROM profiles"), "expiry")
    assert_same(db.export(), sent)

    shim.time_passed = 25 * DAY
    wait_until(lambda: db.count("profiles") == 0, "the rest to expire")


def test_data_that_arrived_while_the_servers_clock_was_ahead_pins_nothing(serve, shim, db):
    server = serve("--retention", "14d", env=shim.env)
    shim.clock_shift = 3650 * DAY
    server.store(request(0))
    shim.clock_shift = 0
    server.store(request(1))

    shim.time_passed = 15 * DAY

    wait_until(lambda: 1 not in stored(db), "expiry")


WORKLOADS = {
    "payloads": (lambda number: request(number, MIB // 2), 250),
    "dictionary entries": (novel, 160),
}


@pytest.mark.parametrize("workload", WORKLOADS)
def test_all_files_together_keep_to_the_size_limit(serve, shim, db, workload):
    make, count = WORKLOADS[workload]
    count *= 10 if LONG else 1
    limit = 32 * MIB
    server = serve("--max-size", limit, env=shim.env)

    with watching(lambda: size_on_disk(db)) as seen, Senders(server, make, 8) as senders:
        senders.await_more(count)
    server.stop()

    assert max(seen) <= 1.1 * limit
    kept = stored(db)
    assert 0 not in kept and set(senders.acknowledged[-20:]) <= set(kept)
    assert size_on_disk(db) > limit / 3
    db.run("check")
    print(f"{workload}: at most {max(seen) / limit:.0%} of the limit, {len(kept)} requests kept")


def test_a_lower_limit_shrinks_an_existing_store(serve, db):
    db.load(*(request(number, MIB) for number in range(80)))

    server = serve("--max-size", "32MiB")

    wait_until(lambda: size_on_disk(db) <= 1.1 * 32 * MIB, "the store to shrink")
    server.store(request(80, MIB))
    assert {78, 79, 80} <= set(stored(db))


def test_a_request_larger_than_the_limit_erases_nothing(serve, db):
    server = serve("--max-size", "32MiB")
    server.store(request(0))

    reply = server.export(profiles(1, 40 * MIB))

    assert reply.code == "RESOURCE_EXHAUSTED" and "max-size" in reply.message
    server.stop()
    assert list(stored(db)) == [0]


def test_the_size_limit_holds_against_a_stuck_reader(serve, db):
    server = serve("--max-size", "32MiB")
    with db.connect() as reader, watching(lambda: size_on_disk(db)) as seen:
        reader.execute("BEGIN").execute("SELECT count(*) FROM profiles")
        codes = [server.export(request(number, MIB)).code for number in range(60)]

    assert set(codes) == {"OK", "UNAVAILABLE"}
    assert max(seen) <= 1.1 * 32 * MIB
    wait_until(lambda: server.export(request(60, MIB)) == Reply(), "ingest to resume")


def test_ingest_pauses_before_the_disk_is_full(serve, shim, db):
    server = serve(env=shim.env)
    server.store(request(0))
    numbers = itertools.count(1)

    shim.free_bytes = 8 * MIB
    wait_until(lambda: server.export(request(next(numbers))) != Reply(), "the pause")

    reply, trailers = wire.call(server.grpc, request(9999))
    assert reply.code == "UNAVAILABLE" and "disk" in reply.message
    assert b"google.rpc.RetryInfo" in base64.b64decode(trailers["grpc-status-details-bin"] + "==")
    response = ports.post(server, request(9999))
    assert response.status == 503 and int(response.headers["Retry-After"]) > 0
    assert "disk" in server.log
    assert server.get("/healthz").status == 200
    shim.free_bytes = 0
    wait_until(lambda: server.export(request(9999)) == Reply(), "ingest to resume")
    assert_holds(db, [*range(next(numbers) - 1), 9999])


@pytest.mark.parametrize("disk_full", [1, 0], ids=["full", "failing"])
def test_a_disk_outage_under_load_clears_by_itself(serve, shim, db, disk_full):
    server = serve(env=shim.env)
    shim.disk_full, shim.lasting = disk_full, 1

    with Senders(server, request) as senders:
        for outage in range(5):
            senders.await_more(30)
            shim.countdown[WRITE] = 1 + 7 * outage
            wait_until(lambda: shim.failures > 20, "failures")
            shim.disarm()
        senders.await_more(30)

    assert_holds(db, senders.acknowledged)
    assert_sound(db)
    assert 0 < len(re.findall("disk", server.log)) < 30, server.log


def test_writes_that_the_kernel_itself_refuses(server, db):
    unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (MIB, unlimited[1]))
    codes = [server.export(request(number)).code for number in range(60)]
    assert set(codes) == {"OK", "UNAVAILABLE"}
    assert_holds(db, [number for number, code in enumerate(codes) if code == "OK"])

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)

    server.store(*map(request, range(60)))
    assert_holds(db, range(60))
    assert_sound(db)


def test_the_wal_stays_bounded_with_readers_that_always_overlap(server, db):
    wal = Path(f"{db.path}-wal")
    padding, count = MIB // 2, 2000 if LONG else 600
    with ExitStack() as stack:
        readers = [stack.enter_context(db.connect()) for _ in range(2)]
        seen = stack.enter_context(watching(lambda: wal.stat().st_size))
        senders = stack.enter_context(Senders(server, lambda n: request(n, padding), 2))
        for reader in readers * 10_000:
            reader.rollback()
            reader.execute("BEGIN").execute("SELECT count(*) FROM resources").fetchall()
            time.sleep(0.02)
            if len(senders.acknowledged) > count:
                break

    assert len(senders.acknowledged) > count and max(seen) < 96 * MIB
    print(f"the WAL reached {max(seen) // MIB} MiB of {count * padding // MIB} written")


def test_a_stuck_reader_is_reported_and_the_wal_shrinks_after_it(serve, shim, db):
    server = serve(env=shim.env)
    wal = Path(f"{db.path}-wal")
    with db.connect() as reader:
        reader.execute("BEGIN").execute("SELECT count(*) FROM profiles")
        server.store(*(profiles(number, 2 * MIB) for number in range(60)))
        wait_until(lambda: "reader" in server.log, "the report")
        assert "reader" in db.run("status").stdout

    server.store(request(60))
    wait_until(lambda: wal.stat().st_size < 64 * MIB, "the WAL to shrink")
    assert_holds(db, range(61))
