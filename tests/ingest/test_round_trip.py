"""What was sent can be exported again with the same meaning."""

import gzip
import random

import pytest

from support import corpus, otlp
from support.generate import Generator
from support.model import (
    INT64_MAX,
    INT64_MIN,
    NOON,
    UINT64_MAX,
    Line,
    Location,
    Profile,
    Sample,
    assert_same,
    cpu_profile,
)

# Comparing this one takes Python a while. The interop suite does it.
SMALL_FILES = [path for path in corpus.OTLP_FILES if "large" not in path.name]


@corpus.needs_corpus
@pytest.mark.parametrize("path", SMALL_FILES, ids=lambda path: path.name)
def test_real_captures(server, db, path):
    requests, revision = corpus.requests(path), corpus.revision(path)
    sent = [profile for request in requests for profile in otlp.decode(request, revision)]

    server.store(*requests)

    assert_same(db.export(), sent)
    # Nothing in this one tells 1.8 from 1.9, so the newer is recorded.
    recorded = "1.9" if path.name.startswith("ebpf-offcpu") else revision
    assert db.column("SELECT DISTINCT revision FROM profiles") == [recorded]
    totals = [(sum(len(p.samples) for p in sent), sum(p.total for p in sent))]
    assert db.rows("SELECT sum(sample_count), sum(total) FROM profiles") == totals
    assert db.rows("SELECT count(*), sum(value) FROM samples") == totals


@pytest.mark.parametrize("revision", otlp.REVISIONS)
def test_random_requests(server, db, revision):
    sent = []
    for seed in range(6):
        rng = random.Random(f"{revision} {seed}")
        profiles = Generator(rng.random()).profiles(6)
        habits = {"packed": seed % 3 > 0, "references": seed % 2 and revision == "1.10"}
        server.store(otlp.encode(profiles, revision, rng=rng, **habits))
        sent += profiles

    assert_same(db.export(), sent)


def test_an_export_can_be_imported(db, tmp_path):
    sent = Generator(1).profiles(15)
    file = tmp_path / "all.otlp"
    db.load(sent).run("export", "--format", "otlp", "-o", file)
    db.path = tmp_path / "copy.db"

    db.run("import", file)

    assert_same(db.export(), sent)


def test_import_reads_bare_and_framed_files_gzipped_or_not(db, tmp_path):
    sent = [cpu_profile(service=name) for name in "abcdef"]
    files = {
        "bare.pb": otlp.encode(sent[0]),
        "bare.pb.gz": gzip.compress(otlp.encode(sent[1], "1.9")),
        "framed.otlp": otlp.frame(sent[2], otlp.encode(sent[3], "1.8")),
        "framed.otlp.gz": gzip.compress(otlp.frame(sent[4], sent[5])),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)

    db.run("import", *files, cwd=tmp_path)

    assert_same(db.export(), sent)


def test_values_and_timestamps_of_every_width(db):
    edges = [
        sign * (10**digits + step) for digits in range(19) for step in (-1, 0) for sign in (1, -1)
    ]
    edges += [INT64_MIN, INT64_MAX]
    times = [0, 1, NOON - 1, NOON, INT64_MAX, INT64_MAX + 1, UINT64_MAX]
    sent = [Profile([Sample("f", [value]), Sample("g", [0])]) for value in edges]
    sent += [Profile([Sample("f", [], [time])], time=start) for time in times for start in times]
    sent += [Profile([Sample("f", edges), Sample("g", [], times)])]
    sent += [Profile([Sample("f", [INT64_MIN] * 2), Sample("g", [INT64_MAX] * 3)])]

    assert_same(db.load(sent).export(), sent)


def test_order_and_shape_of_samples(db):
    """Samples that could be merged, sorted or dropped with no change to any sum."""
    samples = [
        Sample("main;b", [1]),
        Sample("main;a", [0]),
        Sample("main;b", [1]),
        Sample("main;b", [], [NOON + 2, NOON + 1, NOON + 1]),
        Sample("main;b", [1, 1], [NOON + 2, NOON + 1]),
        Sample("main;b", [2, 0, 1]),
        Sample("", [5]),
    ]
    sent = [Profile(samples * 150), Profile([])]

    assert_same(db.load(sent).export(), sent)


def test_large_parts(db):
    deep = [Location([Line(f"f{i % 700}", line=i)]) for i in range(3000)]
    inlined = [Location([Line(f"inline{i}") for i in range(300)])]
    samples = [
        Sample(deep, [1]),
        Sample(deep[1500:], [], list(range(NOON, NOON + 20_000))),
        Sample(inlined, list(range(20_000)), attributes={f"key{i}": i for i in range(500)}),
        Sample("x" * 300_000, [1]),
    ]
    sent = [Profile(samples, payload_format="jfr", payload=random.Random(1).randbytes(2**20))]

    assert_same(db.load(sent).export(), sent)
    assert db.value("SELECT count(*) FROM events") == 40_002
    assert db.value("SELECT max(depth) FROM frames") == 2999


def test_stacks_that_grow_from_one_another(db):
    """Each could be stored as its predecessor and one frame more."""
    names = [f"f{i}" for i in range(120)]
    stacks = [";".join(names[:depth]) for depth in range(1, 121)]
    sent = [cpu_profile({stack: 1}) for stack in stacks]

    db.load(*sent[:60], sent[60:])

    assert_same(db.export(), sent)
    assert sorted(db.column("SELECT folded FROM samples JOIN stacks USING (stack_id)")) == sorted(
        stacks
    )


def test_parts_that_are_cut_to_fill_their_pages(serve, db):
    rng = random.Random(1)
    stacks = [[Location([Line(f"f{number}")])] for number in range(300)]

    def sample():
        count = rng.choice([1, 1, 1, 2, 9])
        values = [rng.randrange(10**9) for _ in range(count)]
        return Sample(rng.choice(stacks), values, [NOON + value for value in values])

    sent = [Profile([sample() for _ in range(rng.randint(40, 90))], time=NOON) for _ in range(300)]
    # After a restart, the writer does not know how full the last page is.
    for half in (sent[:150], sent[150:]):
        server = serve()
        server.store(half)
        server.stop()

    assert_same(db.export(), sent)
    query = "SELECT total(unused) / total(pgsize) FROM dbstat WHERE name = '_parts'"
    assert db.value(query) < 0.05
