"""JFR, from chunks that are made here. tests/suites/profilers has real ones."""

import gzip

import lz4.frame
import pytest
import zstandard

from support.jfr import Chunk, stack
from support.model import NOON, SECOND
from support.pyroscope import CPU, call, form, ingest
from support.wire import field

MS = 10**6
WORK = stack("Main.main", "shop/Cart.add")


def load(db, *chunks, options=(), status=0):
    return db.run("import", *options, "-", stdin=b"".join(map(bytes, chunks)), status=status).stderr


def sampled(count=1, **options):
    chunk = Chunk(**options)
    for number in range(count):
        chunk.add("ExecutionSample", number / 1000, stackTrace=WORK, state="STATE_RUNNABLE")
    return chunk


def totals(db):
    query = "SELECT sample_type, kind, sum(coalesce(total_ns, total)) FROM profiles GROUP BY 1, 2"
    return {(sample_type, kind): total for sample_type, kind, total in db.rows(query)}


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstandard.compress, lz4.frame.compress])
def test_later_chunks_keep_the_settings_and_the_process(db, pack):
    first = sampled(2).set(period="20 ms").add("JVMInformation", pid=42).add("CPULoad")
    data = pack(bytes(first) + bytes(sampled(3, start=NOON + 10 * SECOND)))

    assert "2 profiles stored" in load(db, data)
    assert "2 already there" in load(db, data)

    assert db.rows("SELECT time_unix_nano, duration_nano, total_ns, revision FROM profiles") == [
        (NOON, 10 * SECOND, 40 * MS, "jfr"),
        (NOON + 10 * SECOND, 10 * SECOND, 60 * MS, "jfr"),
    ]
    assert db.column("""SELECT DISTINCT labels ->> '$."process.pid"' FROM samples""") == [42]


def test_frames_threads_and_times(db):
    frames = [
        ("a/B$$Lambda$14/0x0000000800c03000.run", -1, "Interpreted"),
        ("a/B.read", 7, "Inlined"),
    ]
    frames += [("libc.so.6.read", 0, "Native"), (".vfs_read", 0, "Kernel")]
    chunk = Chunk(async_profiler=True).set(event="cpu", interval=0)
    for thread in ("café", "火🔥"):
        chunk.add("ExecutionSample", 1.5, thread, stackTrace=stack(*frames))

    load(db, chunk)

    assert db.rows("SELECT function, line, binary, frame_type FROM frames ORDER BY depth DESC") == [
        ("a.B$$Lambda.run", 0, None, "jvm"),
        ("a.B.read", 7, None, "jvm"),
        ("read", 0, "libc.so.6", "native"),
        ("vfs_read", 0, None, "kernel"),
    ]
    assert db.rows("SELECT thread_name, event_time_unix_nano, value_ns FROM events ORDER BY 1") == [
        (thread, NOON + 1500 * MS, 10 * MS) for thread in ("café", "火🔥")
    ]


def test_nothing_counts_twice_and_waiting_is_neither_cpu_nor_a_lock(db):
    chunk = sampled(3).set(period="10 ms").add("CPUTimeSample", samplingPeriod=25_000)
    chunk.add("NativeMethodSample").add("ObjectAllocationSample", weight=900)
    chunk.add("ObjectAllocationInNewTLAB", tlabSize=1000)
    chunk.add("ThreadPark", duration=7000, parkedClass="java/util/concurrent/FutureTask")
    chunk.add("ThreadPark", duration=2000, parkedClass="java/util/concurrent/Semaphore$FairSync")

    load(db, chunk)

    assert totals(db) == {
        ("cpu", "cpu"): 25 * MS,
        ("samples", "other"): 3,
        ("native_method_samples", "other"): 1,
        ("alloc_in_new_tlab_bytes", "alloc"): 1000,
        ("object_samples", "other"): 900,
        ("thread_park", "other"): 7 * MS,
        ("delay", "lock"): 2 * MS,
    }


def test_the_allocation_types_of_one_recording_add_up_without_a_note(db):
    load(
        db,
        Chunk()
        .add("ObjectAllocationInNewTLAB", stackTrace=WORK, tlabSize=1024)
        .add("ObjectAllocationOutsideTLAB", stackTrace=WORK, allocationSize=2048),
    )

    top = db.run("top", "--type", "alloc")

    assert "3.00 KiB" in top.stdout
    assert not top.stderr


def test_a_period_that_changes_or_is_missing(db):
    load(db, sampled(2).set(0.0005, period="20 ms").set(5, period="1 ms").add("ExecutionSample", 6))
    assert totals(db) == {("samples", "cpu"): 41 * MS}

    assert "give --period" in load(db, sampled(start=NOON + 60 * SECOND))
    assert "warning" not in load(db, sampled(start=NOON + 90 * SECOND), options=["--period=5ms"])
    assert db.column("SELECT total_ns FROM profiles ORDER BY time_unix_nano")[2:] == [None, 5 * MS]


def test_other_events_of_async_profiler_are_no_cpu_time(db):
    load(db, sampled(2, async_profiler=True).set(event="cache-misses", interval=1000))

    assert totals(db) == {("cache-misses", "other"): 2000}


def test_a_long_sleep_is_spread_over_its_seconds(db):
    chunk = Chunk(async_profiler=True).set(wall=0)
    chunk.add("WallClockSample", 1, samples=61, timeSpan=2_999_999, state="STATE_SLEEPING")

    load(db, chunk)

    query = f"SELECT round((event_time_unix_nano - {NOON}) / 1e9), value_ns FROM events ORDER BY 1"
    assert db.rows(query) == [(1, 1050 * MS), (2, 1000 * MS), (3, 1000 * MS)]


def test_a_chunk_that_no_request_could_hold_is_cut_by_time(db):
    chunk = sampled(5000).set(period="1 ms").add("LiveObject", 1, allocationSize=24)

    load(db, chunk, options=["--max-request-size", "64KiB"])

    windows = db.rows("SELECT time_unix_nano, duration_nano FROM profiles WHERE kind = 'cpu'")
    assert len(windows) > 3
    assert [start for start, _ in windows] + [NOON + 10 * SECOND] == [NOON] + list(
        map(sum, windows)
    )
    assert totals(db) == {("samples", "cpu"): 5000 * MS, ("inuse_space", "inuse"): 24}


def test_a_recording_that_is_cut_short_keeps_its_whole_chunks(db):
    said = load(db, sampled(), bytes(sampled(start=NOON + 10 * SECOND))[:-5], status=1)

    assert "chunk 2: the recording is cut short" in said
    assert db.count("profiles") == 1


@pytest.mark.parametrize(
    ("offset", "patch", "cause"),
    [
        (4, b"\0\0\0\x09", "JFR 0.9 is not read"),
        (12, b"\x7f", "--max-request-size"),
        (24, bytes(8), "never finished"),
        (68, bytes(4), "impossible size"),
    ],
)
def test_a_bad_recording(db, offset, patch, cause):
    data = bytearray(bytes(sampled()))
    data[offset : offset + len(patch)] = patch

    assert cause in load(db, data, status=1)


def test_stacks_that_the_jvm_cut_are_reported(db):
    chunk = (
        Chunk().set(period="1 ms").add("ExecutionSample", stackTrace=stack("A.b", truncated=True))
    )

    assert "stackdepth" in load(db, chunk)


def test_an_upload_with_the_labels_of_an_older_agent(server, db):
    strings = ["route", "/cart", "profile_id", "00f067aa0ba902b7"]
    pairs = field(1, b"\x08\1\x10\2") + field(1, b"\x08\3\x10\4")
    labels = field(1, b"\x08\x09" + field(2, pairs))
    labels += b"".join(
        field(2, bytes([8, n]) + field(2, s.encode())) for n, s in enumerate(strings, 1)
    )
    chunk = Chunk(async_profiler=True).set(event="wall", interval=20 * MS).add("LiveObject")
    chunk.add("ExecutionSample", stackTrace=WORK, state="STATE_RUNNABLE", contextId=9)
    chunk.add("ExecutionSample", stackTrace=WORK, state="STATE_SLEEPING")
    upload = form(jfr=gzip.compress(bytes(chunk)), labels=gzip.compress(labels))

    assert ingest(server, *upload, name="shop{pod=a}", format="jfr").status == 200

    assert {one["ID"] for one in call(server, "ProfileTypes")["profileTypes"]} == {
        CPU,
        "wall:wall:nanoseconds:wall:nanoseconds",
        "memory:live:count:objects:count",
    }
    assert totals(db)["wall", "wall"] == 40 * MS
    assert db.rows("""
        SELECT service_name, labels ->> 'pod', labels ->> 'route', span_id, leaf, value_ns
        FROM samples JOIN stacks USING (stack_id) WHERE kind = 'cpu'""") == [
        ("shop", "a", "/cart", "00f067aa0ba902b7", "shop/Cart.add", 20 * MS)
    ]


def test_a_bare_upload_and_the_api(server, db):
    assert ingest(server, bytes(sampled()), name="a", format="jfr", sampleRate=50).status == 200
    reply = server.request("POST", "/api/v1/import?service=b&period=1ms", bytes(sampled()))

    assert reply.json()["stored"] == 1
    assert db.rows("SELECT service_name, total_ns FROM profiles") == [("a", 20 * MS), ("b", MS)]
