"""perf script, V8's profiles, speedscope, and the files that are only named.
tests/suites/profilers compares real ones with their tools."""

import gzip
import json
import marshal
import os
import struct

import pytest

from support.files import CPU_PROFILE, EVENTED, HEAP_PROFILE, PERF_SCRIPT, SAMPLED, call, speedscope
from support.model import NOON, SECOND
from support.pyroscope import ingest

MS = 10**6


def load(db, data, *options, status=0):
    data = json.dumps(data) if isinstance(data, dict) else data
    data = data.encode() if isinstance(data, str) else data
    return db.run("import", *options, "-", stdin=data, status=status).stderr


def samples(db, columns):
    """The columns, then the stack and its value."""
    query = f"SELECT {columns}, folded, sum(value) FROM samples LEFT JOIN stacks USING (stack_id)"
    return sorted(db.rows(f"{query} GROUP BY {columns}, folded"), key=str)


@pytest.mark.parametrize(
    "text",
    [
        PERF_SCRIPT,
        "\ufeff" + PERF_SCRIPT.replace("\n", " \r\n").rstrip(),
        PERF_SCRIPT.replace("\t", "        "),
        PERF_SCRIPT.replace("\n\n", "\n"),
        PERF_SCRIPT.replace("\n", "\n\n"),
    ],
    ids=["as printed", "Windows", "no tabs", "no blank lines", "more blank lines"],
)
def test_perf_script(db, text):
    assert "skipped" not in load(db, text, "--time", NOON // SECOND)

    assert samples(db, "sample_type, kind, service_name, thread_name") == [
        (
            "cpu-clock",
            "cpu",
            "tmux: server",
            "tmux: server",
            "Map<int>::get(int) const;read;vfs_read",
            10 * MS,
        ),
        (
            "cpu-clock",
            "cpu",
            "tmux: server",
            "worker 7",
            "[unknown];JS:*hot /app/a.js:3:1;libz.so.1+0x1173",
            20 * MS,
        ),
        ("page-faults", "other", "cc1", "cc1", "main", 3),
    ]
    times = db.column("SELECT event_time_unix_nano FROM events ORDER BY 1")
    assert times == [NOON, NOON + 500 * MS, NOON + 2 * SECOND]
    assert db.column("SELECT function FROM frames WHERE frame_type = 'kernel'") == ["vfs_read"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("     dd  12  1.5:  7 cycles:P:  ffffffff81 f+0x1 (/a)\n", ("cycles", "dd", "f", 7)),
        ("dd  12/13  1.5: cpu_core/cycles/u:\n\t 1 f (/a)\n", ("cpu_core/cycles/", "dd", "f", 1)),
        (
            "a 1 [0] 1.5: sched:sched_switch: a:1 [120] S ==> b\n\t1 f\n",
            ("sched:sched_switch", "a", "f", 1),
        ),
        ("a 1 K 2027-01-04 15:50:47.1 1.5: 2 faults:\n\t1 f\n", ("faults", "a", "f", 2)),
        (f"tmux: server  4/5 \n\t{1:16} f\n\t{2:16} g\n\n", ("samples", "tmux: server", "g;f", 1)),
        (f"\n\t{1:16} f\n\n\n\t{1:16} f\n", ("samples", None, "f", 2)),
    ],
)
def test_other_layouts_of_perf_script(db, text, expected):
    load(db, text)

    assert samples(db, "sample_type, thread_name") == [expected]


def test_perf_events_that_must_not_add_up(db):
    events = ["cpu-clock", "task-clock", "cycles", "cycles:u"]

    load(db, "".join(f"a 1 1.5: 1000 {event}:\n\t1 f\n\n" for event in events))

    assert db.rows("SELECT sample_type, kind FROM profiles ORDER BY 1") == [
        ("cpu-clock", "cpu"),
        ("cycles", "other"),
        ("cycles:u", "other"),
        ("task-clock", "other"),
    ]


def test_stray_lines_in_perf_script_are_reported(db):
    said = load(db, "Warning:\nProcessed 7 events and lost 1 chunks!\n\n" + PERF_SCRIPT + "done\n")

    assert 'skipped 3 lines; the first is line 1, "Warning:"' in said
    assert db.count("events") == 3


def test_a_v8_cpu_profile(db):
    load(db, CPU_PROFILE, "--time", NOON // SECOND)

    assert db.rows(f"""
        SELECT (event_time_unix_nano - {NOON}) / {MS}, sample_type, folded, line, value / {MS}
        FROM events JOIN stacks USING (stack_id) JOIN frames USING (stack_id)
        WHERE depth = 0 ORDER BY 1""") == [
        (9, "cpu", "(anonymous a.js:5);hot", 11, 1),
        (10, "cpu", "(anonymous a.js:5);hot", 11, 2),
        (12, "cpu", "(anonymous a.js:5)", 5, 1),
        (13, "cpu", "(anonymous a.js:5);hot", 12, 4),
        (17, "idle", "(idle)", 1, 2),
    ]
    assert db.rows("SELECT DISTINCT file, frame_type FROM frames") == [("/app/a.js", "v8js")]


def test_a_v8_cpu_profile_with_only_its_hit_counts(db):
    load(db, CPU_PROFILE | {"samples": [], "timeDeltas": []})

    assert [value for *_, value in samples(db, "kind")] == [4 * MS, 12 * MS, 4 * MS]


def test_the_older_form_of_a_v8_cpu_profile(db):
    head = call("(root)") | {"id": 1, "hitCount": 0, "children": [call("", 3) | {"id": 2}]}

    load(db, {"head": head, "startTime": 1, "samples": [2, 2], "timestamps": [5000, 6000]})

    assert samples(db, "kind") == [("cpu", "(anonymous a.js:3)", 2 * MS)]


def test_a_v8_heap_profile(db):
    load(db, HEAP_PROFILE)

    assert samples(db, "kind") == [("inuse", "a", 8), ("inuse", "a;b", 64)]


def test_a_file_with_no_date_ends_when_it_was_written_and_is_stored_once(db, tmp_path):
    file = tmp_path / "profile"
    file.write_text(json.dumps(CPU_PROFILE, indent=2))
    os.utime(file, ns=(NOON, NOON))

    db.run("import", file)

    assert "2 already there" in db.run("import", file).stderr
    assert set(db.rows("SELECT time_unix_nano, duration_nano FROM profiles")) == {
        (NOON - 20 * MS, 20 * MS)
    }


def test_speedscope_sampled_and_evented(db):
    load(db, speedscope(SAMPLED, EVENTED, SAMPLED | {"unit": "bytes", "weights": [1, 2, 3]}))

    assert samples(db, "kind, thread_name") == [
        ("alloc", "one", "main", 2),
        ("alloc", "one", "main;work", 4),
        ("cpu", "one", "main", 500 * MS),
        ("cpu", "one", "main;work", 500 * MS),
        ("cpu", "two", "main", 7_500_000),
        ("cpu", "two", "main;work", 2_500_000),
    ]
    assert db.rows("SELECT DISTINCT file, line FROM frames WHERE function = 'main'") == [
        ("a.py", 3)
    ]


@pytest.mark.parametrize(
    ("unit", "options", "expected"),
    [
        ("none", [], ("samples", "count", 1000)),
        ("none", ["--period", "10ms"], ("cpu", "nanoseconds", 10 * MS)),
        ("seconds", ["--sample-type", "wall"], ("wall", "nanoseconds", SECOND)),
    ],
)
def test_options_say_what_speedscope_leaves_open(db, unit, options, expected):
    load(db, speedscope(SAMPLED | {"unit": unit}), *options)

    assert db.rows("SELECT sample_type, sample_unit, total FROM profiles") == [expected]


def test_speedscope_at_ingest(server, db):
    times = {"from": NOON // SECOND, "until": NOON // SECOND + 10}
    counts = SAMPLED | {"unit": "none", "weights": [1, 2, 3]}

    assert ingest(server, speedscope(SAMPLED), name="a", format="speedscope", **times).status == 200
    body = gzip.compress(speedscope(counts))
    assert ingest(server, body, name="b.wall", format="speedscope", **times).status == 200

    assert db.rows("""
        SELECT service_name, kind, time_unix_nano, attributes ->> 'profile_name', sum(value_ns)
        FROM samples GROUP BY 1""") == [
        ("a", "cpu", NOON, "one", SECOND),
        ("b", "wall", NOON, "one", 60 * MS),
    ]


def test_a_tree_too_deep_for_its_stacks_is_refused_and_a_deep_one_is_not(db):
    def chain(size):
        node = '{"callFrame":{"functionName":"f"},"selfSize":%d,"children":['
        return '{"head":' + (node % size) * 20_000 + node % 1 + "]}" * 20_001 + "}"

    assert "once decoded" in load(db, chain(1), "--max-request-size", "2MiB", status=1)
    load(db, chain(0))

    assert db.value("SELECT total FROM profiles") == 1


LOOP = [{"id": 1, "callFrame": call("a"), "children": [1]}]
REFUSED = {
    "no node has the id 9": CPU_PROFILE | {"samples": [9] * 5},
    "5 samples, but 1 timeDeltas": CPU_PROFILE | {"timeDeltas": [1]},
    "its own caller": {"nodes": LOOP, "samples": [1], "timeDeltas": [1]},
    "profiles[1]: it refers to frame 2": speedscope(SAMPLED, SAMPLED | {"samples": [[2]] * 3}),
    "3 samples, but 0 weights": speedscope(SAMPLED | {"weights": []}),
    "events[0] closes a frame": speedscope(EVENTED | {"events": EVENTED["events"][2:]}),
    "events[1] is earlier": speedscope(EVENTED | {"events": EVENTED["events"][1::-1]}),
    "perf script": b"PERFILE2" + bytes(96),
    "gperftools CPU profile; convert it with: pprof -proto": struct.pack("<5Q", 0, 3, 0, 10000, 0),
    "gperftools or Go as text": b"heap profile:    1:  8 [ 1: 8] @ heapprofile\n",
    "jeprof --collapsed": b"heap_v2/524288\n  t*: 1: 8 [0: 0]\n",
    "flameprof": marshal.dumps({("a.py", 1, "f"): (1, 1, 0.5, 0.5, {})}),
    "Chrome trace; take its CPU profiles out with: jq": gzip.compress(b'[{"ph":"X"},'),
    "Chrome trace": {"metadata": "x" * 5000, "traceEvents": []},
    "--heap-prof": b'{"snapshot":{"meta":{}},"nodes":[1]}',
}


def test_a_file_that_is_not_read_says_why(db, tmp_path):
    for number, data in enumerate(REFUSED.values()):
        data = json.dumps(data).encode() if isinstance(data, dict) else data
        (tmp_path / str(number)).write_bytes(data)

    lines = db.run("import", *range(len(REFUSED)), status=1, cwd=tmp_path).stderr.splitlines()

    for line, cause in zip(lines, REFUSED, strict=False):
        assert cause in line
    assert f"{len(REFUSED)} of {len(REFUSED)} files" in lines[-1]
