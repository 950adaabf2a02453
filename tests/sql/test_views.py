"""The views, read with Python's own sqlite3, against what docs/sql.md says of them."""

import json
import math
import re
from dataclasses import replace

import pytest

from support.generate import Generator
from support.model import (
    INT64_MAX,
    INT64_MIN,
    NOON,
    SECOND,
    Line,
    Location,
    Mapping,
    Profile,
    Quantity,
    Sample,
    Scope,
    cpu_profile,
    pairs,
    raw,
    text,
)
from support.product import Database

VIEWS = "resources profiles samples events stacks frames functions locations mappings attributes"
CPU_TIME, COUNT = ("cpu", "nanoseconds"), ("samples", "count")


def shown(string):
    """Text as the views give it, however many U+FFFD stand for a run of bytes that it lacks."""
    return re.sub("[\ufffd\0]+", "\ufffd", raw(string).decode(errors="replace"))


def plain(value):
    """An attribute's value as JSON."""
    if isinstance(value, Quantity):
        return plain(value.value)
    if isinstance(value, dict):
        return {shown(key): plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, bytes):
        return value.hex()
    return shown(value) if isinstance(value, str) else value


def parsed(row):
    json_columns = ("attributes", "labels")
    return {
        name: plain(json.loads(value) if name in json_columns else value)
        if isinstance(value, str)
        else value
        for name, value in row.items()
    }


def assert_rows(found, expected):
    """In any order. The view may have more columns."""
    found = [{name: row[name] for name in expected[0]} for row in map(parsed, found)]
    assert len(found) == len(expected)
    for row in expected:
        if row not in found:
            nearest = max(found, key=lambda other: sum(other[name] == row[name] for name in row))
            assert nearest == row
        found.remove(row)


@pytest.fixture(scope="module")
def random_store(tmp_path_factory):
    """The store and its profiles, by id. None is another's sibling."""
    sent = [profile for seed in range(5) for profile in Generator(seed, extreme=False).profiles(5)]
    sent = [replace(p, profile_id=b"\xab%15d" % i) for i, p in enumerate(sent)]
    db = Database(tmp_path_factory.mktemp("views") / "random.db").load(sent)
    return db, {profile.profile_id.hex(): profile for profile in sent}


def nanoseconds_each(profile):
    if profile.sample_type[1] == "nanoseconds":
        return 1
    if profile.sample_type == COUNT and profile.period_type[1] == "nanoseconds":
        return profile.period or None
    return None


def as_time(profile, value):
    factor = nanoseconds_each(profile)
    return factor and factor * value


def header(profile):
    return {
        "profile_id": profile.profile_id.hex(),
        "scope_name": shown(profile.scope.name),
        "sample_type": shown(profile.sample_type[0]),
        "sample_unit": shown(profile.sample_type[1]),
        "time_unix_nano": profile.time,
    }


def sample_row(profile, sample, value):
    levels = profile.resource, profile.scope, profile, sample
    return header(profile) | {
        "value": value,
        "value_ns": as_time(profile, value),
        "trace_id": sample.trace_id.hex() or None,
        "span_id": sample.span_id.hex() or None,
        "attributes": plain(sample.attributes),
        "labels": plain({key: v for level in levels for key, v in pairs(level.attributes)}),
    }


def test_profiles(random_store):
    db, sent = random_store
    expected = [
        header(p)
        | {
            "duration_nano": p.duration,
            "period": p.period,
            "period_type": p.period_type[0],
            "period_unit": p.period_type[1],
            "sample_count": len(p.samples),
            "total": p.total,
            "total_ns": as_time(p, p.total),
            "attributes": plain(p.attributes),
            "original_payload_format": shown(p.payload_format) or None,
            "original_payload": p.payload or None,
        }
        for p in sent.values()
    ]
    assert_rows(db.dicts("SELECT * FROM profiles"), expected)


def test_resources(random_store):
    db, sent = random_store
    query = "SELECT profile_id, r.attributes FROM profiles JOIN resources r USING (resource_id)"
    expected = [
        {"profile_id": i, "attributes": plain(p.resource.attributes)} for i, p in sent.items()
    ]
    assert_rows(db.dicts(query), expected)


def test_samples(random_store):
    db, sent = random_store
    for profile_id, p in sent.items():
        found = db.dicts("SELECT * FROM samples WHERE profile_id = ?", profile_id)
        assert_rows(found, [sample_row(p, sample, sample.total) for sample in p.samples])


def test_events(random_store):
    db, sent = random_store
    for profile_id, p in sent.items():
        expected = [
            sample_row(p, s, s.values[i] if s.values else 1)
            | {"event_time_unix_nano": s.timestamps[i] if s.timestamps else None}
            for s in p.samples
            for i in range(len(s.values or s.timestamps))
        ]
        assert_rows(db.dicts("SELECT * FROM events WHERE profile_id = ?", profile_id), expected)


def frames(stack):
    found = []
    for location in stack:
        binary = shown(location.mapping.filename)
        lines = location.lines or [Line()]
        for i, line in enumerate(lines):
            nameless = f"{binary}+{location.address:#x}"
            found.append(
                {
                    "depth": len(found),
                    "function": shown(line.function or line.system_name) or nameless,
                    "file": shown(line.file) or None,
                    "line": line.line if location.lines else None,
                    "binary": binary or None,
                    "address": (location.address - INT64_MIN) % 2**64 + INT64_MIN,
                    "inlined": i < len(lines) - 1,
                }
            )
    return found


def test_stacks_and_frames(random_store):
    db, sent = random_store
    stacks = {}
    for profile_id, p in sent.items():
        ids = db.column("SELECT stack_id FROM samples WHERE profile_id = ?", profile_id)
        stacks |= {i: sample.stack for i, sample in zip(ids, p.samples, strict=True)}

    assert db.count("stacks") == len(stacks)
    for stack_id, stack in stacks.items():
        expected = frames(stack)
        names = [frame["function"] for frame in expected]
        found = db.dicts("SELECT * FROM frames WHERE stack_id = ?", stack_id)
        assert_rows(found, expected)
        whole = {"leaf": names[0] if names else None, "folded": ";".join(reversed(names))}
        assert_rows(db.dicts("SELECT * FROM stacks WHERE stack_id = ?", stack_id), [whole])


def test_every_view_reads_whole_in_stock_sqlite_whatever_was_sent(db):
    db.load(*(Generator(seed).profiles(4) for seed in range(4)))

    for view in VIEWS.split():
        rows = db.dicts(f"SELECT * FROM {view}")  # Python refuses invalid UTF-8
        assert rows and db.shell(f"SELECT count(*) AS n FROM {view}") == [{"n": len(rows)}]
        for column in {"attributes", "labels"} & rows[0].keys():
            assert db.value(f"SELECT min(json_valid({column})) FROM {view}") == 1


def test_dictionary_views(db):
    mapping = Mapping("/lib/libc.so", 0x1000, 0x2000, 0x40, {"build": b"\x01\xab"})
    line = Line("read", "io.c", 12, 3, "__read", 10)
    location = Location([line], 0x1234, mapping, {"profile.frame.type": "native"})
    values = {"i": Quantity(7, "By"), "d": 0.5, "b": True, "a": [1, "x"], "m": {"k": 1}, "n": None}
    db.load(Profile([Sample([location], [1], attributes=values)]))

    query = "SELECT name, system_name, file, start_line FROM functions"
    assert db.rows(query) == [("read", "__read", "io.c", 10)]
    query = "SELECT file, memory_start, memory_limit, file_offset, attributes FROM mappings"
    assert ("/lib/libc.so", 0x1000, 0x2000, 0x40, '{"build":"01ab"}') in db.rows(query)
    query = "SELECT function, address, m.file FROM locations JOIN mappings m USING (mapping_id)"
    assert db.rows(query) == [("read", 0x1234, "/lib/libc.so")]
    assert db.column("SELECT frame_type FROM frames") == ["native"]
    assert set(db.rows("SELECT key, value, type, unit FROM attributes")) == {
        ("build", "01ab", "bytes", ""),
        ("profile.frame.type", "native", "string", ""),
        ("i", 7, "int", "By"),
        ("d", 0.5, "double", ""),
        ("b", 1, "bool", ""),
        ("a", '[1,"x"]', "array", ""),
        ("m", '{"k":1}', "map", ""),
        ("n", None, "empty", ""),
    }


def test_service_and_host_names(db):
    # Each resource lacks the first attribute of the one before.
    sources = [
        ("service.name", "api", "api"),
        ("k8s.deployment.name", "web", "web"),
        ("k8s.statefulset.name", "db", "db"),
        ("k8s.daemonset.name", "agent", "agent"),
        ("k8s.container.name", "sidecar", "sidecar"),
        ("container.name", "box", "box"),
        ("process.executable.name", "nginx", "nginx"),
        ("container.id", "0123456789abcdef" * 4, "container:0123456789ab"),
        ("host.name", "node-1", "unknown"),
    ]
    resources = [{key: value for key, value, _ in sources[i:]} for i in range(len(sources))]
    resources += [{"service.name": "", "container.id": ""}]
    db.load([cpu_profile(resource=resource, time=NOON + i) for i, resource in enumerate(resources)])

    expected = [(name, "node-1") for *_, name in sources] + [("unknown", None)]
    for view in "profiles", "samples", "events":
        query = f"SELECT service_name, host_name FROM {view} ORDER BY time_unix_nano"
        assert db.rows(query) == expected
    assert set(db.rows("SELECT service_name, host_name FROM resources")) == set(expected)


def test_process_and_thread_names(db):
    named, thread = {"process.executable.name": "nginx"}, {"thread.name": "worker"}
    sample = Sample("f", [1], attributes=thread)
    db.load(
        Profile([sample], named, time=NOON + 1),
        Profile([sample], scope=Scope(attributes=named), time=NOON + 2),
        Profile([sample], attributes=named, time=NOON + 3),
        Profile(
            [Sample("f", [1], attributes=named | thread)],
            {"process.executable.name": "outer"},
            time=NOON + 4,
        ),
        Profile([sample], time=NOON + 5),
        Profile([Sample("f", [1])], attributes=thread, time=NOON + 6),
        Profile([Sample("f", [1])], time=NOON + 7),
    )

    expected = [("nginx", "worker")] * 4 + [("worker", "worker")] * 2 + [(None, None)]
    for view in "samples", "events":
        query = f"SELECT process_name, thread_name FROM {view} ORDER BY time_unix_nano"
        assert db.rows(query) == expected


def test_the_innermost_label_wins_whole(db):
    resource = dict.fromkeys(["r", "s", "p", "x.y", "gone"], "resource") | {"map": {"outer": 1}}
    scope = Scope(attributes=dict.fromkeys(["s", "p", "x.y"], "scope"))
    sample = Sample("f", [1], attributes={"x.y": "sample", "gone": None, "map": {"inner": None}})
    db.load(Profile([sample], resource, scope, attributes=dict.fromkeys(["p", "x.y"], "profile")))

    expected = {"r": "resource", "s": "scope", "p": "profile"} | sample.attributes
    assert json.loads(db.value("SELECT labels FROM samples")) == expected
    assert db.value("""SELECT labels ->> '$."x.y"' FROM samples""") == "sample"


NO_PERIOD = ("", ""), 0

# Sample type, period type and period as senders give them; the kind; and a value of 3 as time.
KINDS = [
    (COUNT, CPU_TIME, 50_000_000, "cpu", 150_000_000),
    (CPU_TIME, CPU_TIME, 10_000_000, "cpu", 3),
    (("cpu", "count"), ("cpu", "microseconds"), 100, "cpu", 300_000),
    (("cpu", "milliseconds"), *NO_PERIOD, "cpu", 3_000_000),
    (("perf_events", "count"), ("perf_events", "ns"), 400_000, "cpu", 1_200_000),
    (("perf_events", "count"), *NO_PERIOD, "cpu", None),
    (("itimer", "ns"), *NO_PERIOD, "cpu", 3),
    (("ctimer", "count"), ("ctimer", "ns"), 10, "cpu", 30),
    (("wall", "count"), ("wall", "ns"), 10, "wall", 30),
    (("wall", "seconds"), *NO_PERIOD, "wall", 3 * SECOND),
    (COUNT, ("wallclock", "nanoseconds"), 10, "wall", 30),
    (("off_cpu", "nanoseconds"), *NO_PERIOD, "off_cpu", 3),
    (("events", "nanoseconds"), *NO_PERIOD, "off_cpu", 3),
    (("delay", "nanoseconds"), ("contentions", "count"), 1, "lock", 3),
    (("contentions", "count"), ("contentions", "count"), 1, "lock", None),
    (("lock_tracer", "ns"), *NO_PERIOD, "lock", 3),
    (("alloc_space", "bytes"), ("space", "bytes"), 524_288, "alloc", None),
    (("alloc_tracer", "bytes"), *NO_PERIOD, "alloc", None),
    (("inuse_space", "bytes"), ("space", "bytes"), 524_288, "inuse", None),
    (("inuse_objects", "count"), ("space", "bytes"), 524_288, "inuse", None),
    (("events", "count"), *NO_PERIOD, "other", None),
    (("widgets", "bytes"), CPU_TIME, 10, "other", None),
]


def typed(sample_type, period_type=CPU_TIME, period=10, **settings):
    return cpu_profile(
        {"f": 3}, sample_type=sample_type, period_type=period_type, period=period, **settings
    )


def test_kinds_and_values_as_time(db):
    db.load([typed(*row[:3], time=NOON + i) for i, row in enumerate(KINDS)])

    for view, column in ("profiles", "total_ns"), ("samples", "value_ns"), ("events", "value_ns"):
        found = db.rows(f"SELECT kind, {column} FROM {view} ORDER BY time_unix_nano")
        assert [row[:3] + values for row, values in zip(KINDS, found, strict=True)] == KINDS


HEAP = ("space", "bytes")
SIBLINGS = {
    typed(COUNT).sample_type: (typed(COUNT), "other", None),
    CPU_TIME: (typed(CPU_TIME), "cpu", 3),
    ("alloc_objects", "count"): (typed(("alloc_objects", "count"), HEAP), "other", None),
    ("alloc_space", "bytes"): (typed(("alloc_space", "bytes"), HEAP), "alloc", None),
    ("inuse_objects", "count"): (typed(("inuse_objects", "count"), HEAP), "other", None),
    ("inuse_space", "bytes"): (typed(("inuse_space", "bytes"), HEAP), "inuse", None),
    ("contentions", "count"): (typed(("contentions", "count"), *NO_PERIOD), "other", None),
    ("delay", "nanoseconds"): (typed(("delay", "nanoseconds"), *NO_PERIOD), "lock", 3),
}


@pytest.mark.parametrize("direction", [1, -1], ids=["counts first", "counts last"])
@pytest.mark.parametrize("arrival", ["together", "apart", "across a restart"])
def test_of_siblings_only_one_has_the_kind(db, arrival, direction):
    sent = [profile for profile, *_ in SIBLINGS.values()][::direction]
    if arrival == "across a restart":
        db.load(*sent[::2]).load(*sent[1::2])
    else:
        db.load(*(sent if arrival == "apart" else [sent]))

    expected = {(*key, kind, time) for key, (_, kind, time) in SIBLINGS.items()}
    for view, column in ("profiles", "total_ns"), ("samples", "value_ns"), ("events", "value_ns"):
        assert (
            set(db.rows(f"SELECT sample_type, sample_unit, kind, {column} FROM {view}")) == expected
        )


def test_siblings_are_found_among_many_profiles_of_one_time(db):
    def fleet(first_id, **kind):
        ids = (n.to_bytes(16) for n in range(first_id, first_id + 2500))
        return [
            cpu_profile(service=f"s{n % 900}", profile_id=id, **kind) for n, id in enumerate(ids)
        ]

    db.load(fleet(1), fleet(10_000, sample_type=("cpu", "nanoseconds")), fleet(20_000))
    query = "SELECT sample_type, kind, count(*) FROM profiles GROUP BY 1, 2"
    assert db.rows(query) == [("cpu", "cpu", 2500), ("samples", "other", 5000)]


def test_profiles_with_no_time_are_siblings_only_within_a_request(db):
    counts, time = cpu_profile(time=0), cpu_profile(time=0, sample_type=("cpu", "nanoseconds"))
    db.load([counts], [time], [counts, time])
    query = "SELECT sample_type, kind, count(*) FROM profiles GROUP BY 1, 2"
    assert db.rows(query) == [("cpu", "cpu", 2), ("samples", "cpu", 1), ("samples", "other", 1)]


def test_profiles_that_are_not_siblings_all_count(db):
    counts = typed(COUNT)
    others = [{"resource": {}}, {"scope": Scope("x")}, {"time": NOON + 1}, {"duration": 1}]
    db.load([typed(CPU_TIME), *(replace(counts, **change) for change in others)])
    # Two of one type are two measurements.
    db.load([cpu_profile({name: 1}, "twice") for name in "ab"])

    assert db.column("SELECT kind FROM profiles") == ["cpu"] * 7


def test_assigned_ids_and_times(db):
    before = db.load(cpu_profile(time=5)).value("SELECT arrival_unix_nano FROM profiles")
    db.load(cpu_profile(time=0))

    (first, _, _), (second, time, arrival) = db.rows(
        "SELECT profile_id, time_unix_nano, arrival_unix_nano FROM profiles ORDER BY 2"
    )
    assert NOON < before <= time == arrival
    assert first != second and re.fullmatch("[0-9a-f]{32}", second)
    assert db.column("SELECT time_unix_nano FROM samples WHERE profile_id = ?", second) == [time]


def test_values_at_the_ends_of_64_bits(db):
    values = [INT64_MIN, INT64_MIN + 1, -1, 0, 1, INT64_MAX]
    db.load(Profile([Sample("f", [value]) for value in values], sample_type=CPU_TIME))

    for view in "samples", "events":
        assert db.rows(f"SELECT value, value_ns FROM {view} ORDER BY 1") == [(v, v) for v in values]


def test_frames_without_a_name(db):
    kernel = Location(address=0xFFFFFFFF81000123, mapping=Mapping("vmlinux"))
    db.load(
        Profile([Sample([kernel, Location(address=0xAB, mapping=Mapping("/lib/libc.so"))], [1])])
    )

    assert db.rows("SELECT leaf, folded FROM samples JOIN stacks USING (stack_id)") == [
        ("vmlinux+0xffffffff81000123", "libc.so+0xab;vmlinux+0xffffffff81000123")
    ]


def test_invalid_utf8_is_mended_and_the_rest_kept(db):
    name = text(b"caf\xc3\xa9 \xff!")
    db.load(Profile([Sample(name, [1], attributes={"thread.name": name})], {"service.name": name}))

    query = "SELECT service_name, thread_name, leaf FROM samples JOIN stacks USING (stack_id)"
    assert db.rows(query) == [("café \ufffd!",) * 3]


def test_stacks_longer_than_one_step_of_the_views(db):
    """The views unpack 512 frames at a time, and a stack's first frames are another's."""
    trunk = [f"t{n}" for n in range(1300)]
    stacks = [trunk, trunk[:512], trunk[:1025] + [f"b{n}" for n in range(513)]]
    db.load([Profile([Sample(";".join(names), [n + 1]) for n, names in enumerate(stacks)])])

    found = db.rows(
        "SELECT stack_id, folded FROM samples JOIN stacks USING (stack_id) ORDER BY value"
    )
    assert [folded.split(";") for _, folded in found] == stacks
    for (stack, _), names in zip(found, stacks, strict=True):
        query = "SELECT function FROM frames WHERE stack_id = ? ORDER BY depth DESC"
        assert db.column(query, stack) == names
