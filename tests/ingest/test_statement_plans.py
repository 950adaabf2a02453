"""No statement that storing a profile takes reads more as the store grows.

A preloaded library records what the server's writer really runs. Each statement's plan is checked,
and its steps, which are the same on every machine, are compared between two sizes of store.
"""

import re
from collections import Counter
from itertools import dropwhile
from pathlib import Path

import pytest

from support import native, plans, product, untidy
from support.model import NOON, SECOND, Line, Location, Mapping, Profile, Sample, cpu_profile
from support.product import Database, Server

pytestmark = pytest.mark.skipif(product.is_sanitized(), reason="sanitizers must be loaded first")

# Tables that have a few rows, however large the store is.
SMALL = {"_store", "_id_ranges", "_runs", "_upgrade", "sqlite_schema", "sqlite_master"}
WRITTEN = {"_strings", "_attributes", "_attribute_sets", "_mappings", "_functions", "_locations"}
WRITTEN |= {"_stacks", "_scopes", "_resources", "_series", "_epochs", "_windows", "_layouts"}
WRITTEN |= {"_parts", "_payloads", "_links", "_dumps", "_checksums", "_series_epochs"}
WRITTEN |= {"_sample_key_series", "_index_tasks"}
INDEXES = {"_segments", "_segment_hours", "_postings", "_set_columns"}


def go_cpu(time, service="go"):
    nanoseconds = {"sample_type": ("cpu", "nanoseconds"), "time": time}
    return [cpu_profile(service=service, time=time), cpu_profile(service=service, **nanoseconds)]


def go_heap(time, allocated, service="go"):
    kind = {"sample_type": ("alloc_space", "bytes"), "period_type": ("space", "bytes")}
    return cpu_profile({"main;new": allocated}, service, time=time, duration=0, **kind)


def history(count):
    """Of every table something for each number, and of the sender under test too."""
    for n in range(count):
        time = NOON - (count - n) * 10 * SECOND
        sample = Sample(f"main;f{n}", [1], [], {"id": n}, n.to_bytes(15) + b"T", b"S" * 8)
        yield Profile([sample], {"process.pid": n}, time=time, profile_id=n.to_bytes(15) + b"P")
        yield from go_cpu(time)
        yield go_heap(time + 1, n + 1)


def arrivals():
    """A request for each path: new and known entries, retries, siblings and dumps, also late."""
    frame = Location([Line("native", "a.c", 1), Line("caller")], 16, Mapping("libnew.so"))
    sample = Sample([frame], [1, 2], [NOON, NOON + 1], {"thread.name": "t"}, b"t" * 16, b"s" * 8)
    rich = Profile([sample], {"service.name": "new"}, payload=b"raw", payload_format="jfr")
    rich.scope.name, rich.profile_id = "scope", b"p" * 16
    counts, nanoseconds = go_cpu(NOON + 60 * SECOND)
    dumps = [go_heap(NOON + n * SECOND, 10**6 + n) for n in (10, 30, 20)]
    undated = cpu_profile(time=0)
    return [[rich], [rich], go_cpu(NOON), [counts], [nanoseconds], *([p] for p in dumps), [undated]]


def transactions(trace):
    """Lists of (statement, steps). What runs between transactions joins the next one."""
    found = [[]]
    for record in trace.decode().split("\0")[:-1]:
        steps, sql = record.split(" ", 1)
        found[-1].append((sql, int(steps)))
        if sql == "COMMIT":
            found.append([])
    return found


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    """For a small and a large store: the store, and the transactions of its filling and of the
    arrivals."""
    folder = tmp_path_factory.mktemp("statements")
    source = Path(native.__file__).with_name("trace_statements.c")
    native.tool("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", folder / "trace.so", source)
    found = []
    for count in (20, 1200):
        db, trace = Database(folder / f"{count}.db"), folder / f"{count}.trace"
        with Server(db, env={"LD_PRELOAD": folder / "trace.so", "TRACE_STATEMENTS": trace}) as it:
            started = trace.read_bytes().rfind(0) + 1
            it.store(*untidy.requests(list(history(count))))
            untidy.await_indexes(db)
            product.wait_until(lambda db=db, count=count: count < 1024 or db.count("_set_columns"))
            filled = trace.read_bytes().rfind(0) + 1
            it.store(*arrivals())
            text = trace.read_bytes()
        found.append((db, transactions(text[started:filled]), transactions(text[filled:])))
    return found


def faults_of(connection, sql):
    steps = plans.explain(connection, sql)
    assert steps is not None, sql
    return [
        step
        for step in steps
        if re.search(r"BLOOM|AUTOMATIC|ANY\(", step)
        or (re.match(r"SCAN (?!CONSTANT|\d+ CONSTANT|\()", step) and step.split()[1] not in SMALL)
    ]


def writes(transaction, table):
    return any(re.search(rf"INTO {table}\b", sql) for sql, _ in transaction)


def own_statements(transaction):
    return list(dropwhile(lambda record: record[0] != "BEGIN IMMEDIATE", transaction))


def test_no_plan_reads_a_growing_table_whole(traces):
    db, filling, arriving = traces[1]
    chosen = [
        t for t in filling + arriving if any(writes(t, name) for name in {"_parts"} | INDEXES)
    ]
    statements = {sql for transaction in chosen for sql, _ in own_statements(transaction)}

    with db.connect() as connection:
        faults = {sql: faults_of(connection, sql) for sql in statements if "PRAGMA" not in sql}
        assert faults_of(connection, "SELECT 1 FROM _windows WHERE duration = ?")

    assert {sql: steps for sql, steps in faults.items() if steps} == {}
    assert {name for name in WRITTEN | INDEXES if not any(writes(t, name) for t in chosen)} == set()


def test_steps_do_not_grow_with_the_store(traces):
    small, large = Counter(), Counter()
    for steps, (_, _, arriving) in zip((small, large), traces, strict=True):
        for transaction in arriving:
            for sql, count in own_statements(transaction) if writes(transaction, "_parts") else []:
                steps[sql] += count

    assert len(large) > 20
    # Reading one row for each of the further 1,180 numbers would take several steps for each.
    assert {sql: (small[sql], n) for sql, n in large.items() if n > small[sql] + 600} == {}
