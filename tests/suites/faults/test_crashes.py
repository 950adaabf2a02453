"""kill -9 and power cuts, during ingest and retention."""

import random
import shutil
import signal
import time

import pytest
from disk import Disk
from shim import SYNC, WRITE

from support import otlp
from support.product import Database, Server, wait_until
from support.senders import Senders
from workload import DAY, LONG, MIB, PROFILES, assert_holds, assert_sound, novel, request, stored

KILLS = 10  # of each store
SEEDS = range(10 if LONG else 1)
EXPIRED = 1_000_000  # the number of the first request that is too old


def crash(server, shim, rng):
    """At a random moment, or exactly at one of the next writes or syncs."""
    shim.fatal = 1
    operation, most = rng.choice([(None, 0), (WRITE, 400), (SYNC, 10)])
    if operation:
        shim.countdown[operation] = rng.randint(1, most)
        wait_until(lambda: server.process.poll() is not None, "the crash")
    else:
        time.sleep(rng.uniform(0, 0.3))
    server.kill()
    assert server.process.returncode == -signal.SIGKILL, server.log
    shim.disarm()


def load_expired(db, shim):
    shim.clock_shift = -2 * DAY
    data = otlp.frame(*(novel(EXPIRED + i) for i in range(30)))
    db.run("import", "-", stdin=data, env=shim.env)
    shim.clock_shift = 0


def fresh(db):
    return {number: n for number, n in stored(db).items() if number < EXPIRED}


@pytest.mark.parametrize("seed", SEEDS)
def test_kills_while_old_data_expires(serve, shim, db, seed):
    rng = random.Random(seed)
    load_expired(db, shim)
    senders = Senders(None, request)

    with senders:
        for _ in range(KILLS):
            senders.server = serve("--retention", "1d", env=shim.env)
            crash(senders.server, shim, rng)
            db.run("check")
            counts = fresh(db)
            assert set(counts.values()) <= {PROFILES} and set(senders.acknowledged) <= set(counts)
        senders.server = serve("--retention", "1d")
        senders.await_more(20)

    wait_until(lambda: max(stored(db)) < EXPIRED, "the old data to expire")
    assert_holds(db, senders.acknowledged)
    assert_sound(db)
    print(f"{KILLS} kills, {len(senders.acknowledged)} requests acknowledged")


@pytest.mark.parametrize("seed", SEEDS)
def test_kills_at_the_size_limit(serve, shim, db, seed):
    """What the limit drops must have arrived before all that it keeps."""
    rng, padding = random.Random(f"limit {seed}"), MIB // 4
    first_sent, acknowledged_at = {}, {}

    def make(number):
        first_sent[number] = time.monotonic()
        return request(number, padding)

    def assert_only_the_oldest_are_gone():
        counts = stored(db)
        assert max(counts.values(), default=0) <= PROFILES
        gone = [first_sent[n] for n in senders.acknowledged if counts[n] < PROFILES]
        kept = [acknowledged_at[n] for n in senders.acknowledged if counts[n]]
        assert max(gone, default=0) < min(kept, default=1)
        return len(gone), len(kept)

    senders = Senders(None, make, 4, lambda n: acknowledged_at.setdefault(n, time.monotonic()))
    with senders:
        for kill in range(KILLS):
            senders.server = serve("--max-size", "32MiB", env=shim.env)
            senders.await_more(0 if kill else 130)
            crash(senders.server, shim, rng)
            db.run("check")
            assert_only_the_oldest_are_gone()
        senders.server = serve("--max-size", "32MiB")
        senders.await_more(20)
    senders.server.stop()

    gone, kept = assert_only_the_oldest_are_gone()
    assert gone and kept * padding > 16 * MIB
    db.run("check")
    print(f"{KILLS} kills, {len(senders.acknowledged)} requests acknowledged")


@pytest.fixture
def trace(shim, tmp_path):
    """The file in which the shim records every change and sync."""
    shim.env["FAULTS_TRACE"] = path = tmp_path / "trace"
    path.touch()
    return path


@pytest.fixture
def recording(shim, db, trace):
    """Records a new store's life: an import, then two servers while that expires. Gives the
    trace's file, and for each request the trace's length when it was acknowledged."""
    acknowledged = {}
    shim.sync_delay = 3000  # so that a reply that came too early would be seen before the sync
    load_expired(db, shim)
    senders = Senders(None, request, 4, lambda n: acknowledged.setdefault(n, trace.stat().st_size))
    with senders:
        for _ in range(2):
            with Server(db, "--retention", "1d", env=shim.env) as senders.server:
                senders.await_more(600 if LONG else 150)
    return trace, acknowledged


def cuts(trace, acknowledged, count, folder):
    """Stores as power cuts leave them, each with the requests acknowledged by then."""
    rng, disk = random.Random(1), Disk(trace)
    # Half come right after an acknowledgement, when there is most to lose.
    moments = rng.sample(sorted(acknowledged.values()), count // 2)
    moments += rng.sample(range(len(disk.trace)), count // 2)
    for moment in sorted(moments):
        while disk.position < moment and disk.step():
            pass
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        share = rng.choice([0, 0.5, 0.95])
        disk.cut_power(folder, lambda share=share: rng.random() < share)
        numbers = [number for number, at in acknowledged.items() if at <= moment]
        yield Database(folder / "profstore.db"), numbers


def test_power_cuts(recording, tmp_path):
    count = 400 if LONG else 24

    for db, acknowledged in cuts(*recording, count, tmp_path / "after"):
        with Server(db) as server:
            counts = fresh(db)
            assert set(counts.values()) <= {PROFILES} and set(acknowledged) <= set(counts)
            server.store(*map(request, acknowledged[-3:]))
            assert fresh(db) == counts
        db.run("check")
    print(f"{count} power cuts")


def after_a_power_cut(disk, tmp_path):
    """At the end of the trace, with every unsynced write lost."""
    while disk.step():
        pass
    (tmp_path / "after").mkdir()
    disk.cut_power(tmp_path / "after", lambda: False)
    return Database(tmp_path / "after" / "profstore.db").load(b"")


def test_a_power_cut_after_a_crash_and_a_retry(serve, shim, db, trace, tmp_path):
    """The crash leaves the request written but not synced. Its retry then has nothing to write."""
    server = serve(env=shim.env)
    server.store(request(0))
    shim.fatal, shim.countdown[SYNC] = 1, 1
    assert server.export(request(1)).code == "UNAVAILABLE"
    server.kill()

    serve(env=shim.env).store(request(1))

    assert_holds(after_a_power_cut(Disk(trace), tmp_path), [0, 1])


@pytest.mark.parametrize("honest", [True, False])
def test_a_power_cut_loses_data_only_on_a_disk_that_ignores_syncs(
    serve, shim, trace, tmp_path, honest
):
    """So the tests above can fail."""
    serve(env=shim.env).store(request(0))

    assert (0 in stored(after_a_power_cut(Disk(trace, honest), tmp_path))) == honest
