"""Filters reach an index through the views.

The measure is the number of steps that SQLite takes, which is the same on every machine. A query
for the same few rows must not take many more when the store is twenty times larger.
"""

import random
import re

import pytest

from support import plans
from support.model import NOON, SECOND, Profile, Sample, cpu_profile
from support.product import ROOT, Database

TRACE, PROFILE = b"T" * 16, b"P" * 16
NEEDLE = Profile(
    [Sample("main;needle", [1], [NOON], trace_id=TRACE, span_id=b"S" * 8)],
    {"service.name": "needle"},
    profile_id=PROFILE,
    time=NOON + 3600 * SECOND,
)
OLDEST = cpu_profile(service="oldest", time=NOON - 3600 * SECOND)


def hay(count):
    """Profiles of 20 services in the ten minutes after NOON, with their own stacks and traces."""
    rng = random.Random(count)

    def sample(i, j):
        return Sample(f"main;f{i};g{j}", [1], trace_id=rng.randbytes(16), span_id=rng.randbytes(8))

    return [
        Profile(
            [sample(i, j) for j in range(3)],
            {"service.name": f"service-{i % 20}"},
            time=NOON + i * 600 * SECOND // count,
            profile_id=rng.randbytes(16) if i % 2 else b"",
        )
        for i in range(count)
    ]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plans")
    return [
        Database(folder / f"{count}.db").load(OLDEST, hay(count), NEEDLE) for count in (100, 2000)
    ]


def steps(db, query):
    ids = db.dicts("SELECT * FROM samples WHERE trace_id = ?", TRACE.hex())[0]
    ids["assigned"] = db.value("SELECT profile_id FROM profiles WHERE time_unix_nano = ?", NOON)
    counted = []
    with db.connect() as connection:
        connection.execute("SELECT 1 FROM profiles LIMIT 0")  # reads the schema
        connection.set_progress_handler(lambda: counted.append(1), 10)
        assert connection.execute(query, ids).fetchall()
    return 10 * len(counted)


FILTERS = [
    "resource_id = :resource_id",
    "service_name = 'needle'",
    "time_unix_nano = :time_unix_nano",
    f"time_unix_nano < {NOON - 60 * SECOND}",
    f"time_unix_nano BETWEEN {NOON - 7200 * SECOND} AND {NOON - 1800 * SECOND}",
    f"time_unix_nano > {NOON + 1800 * SECOND} AND service_name = 'needle' AND kind = 'cpu'",
    f"time_unix_nano > {NOON + 1800 * SECOND} AND kind = 'cpu'",
    "resource_id IN (:resource_id, 12345)",
    "service_name IN ('needle', 'oldest', 'none')",
    "resource_id IN (SELECT resource_id FROM resources WHERE service_name = 'needle')",
    "profile_id = :profile_id",
    "profile_id = :assigned",
]
QUERIES = [
    *(
        f"SELECT * FROM {view} WHERE {f}"
        for view in ("profiles", "samples", "events")
        for f in FILTERS
    ),
    "SELECT * FROM samples WHERE trace_id = :trace_id",
    "SELECT * FROM events WHERE trace_id = :trace_id",
    "SELECT * FROM samples WHERE trace_id IN (:trace_id, 'ab', 'cd')",
    "SELECT * FROM events WHERE trace_id IN (SELECT value FROM json_each(json_array(:trace_id)))",
    f"SELECT * FROM samples WHERE trace_id IN (:trace_id, 'ab') AND time_unix_nano > {NOON}",
    "SELECT * FROM profiles WHERE service_name = 'needle' ORDER BY time_unix_nano DESC LIMIT 5",
    "SELECT sum(value) FROM samples WHERE service_name = 'needle' GROUP BY time_unix_nano",
    "SELECT * FROM stacks WHERE stack_id = :stack_id",
    "SELECT * FROM stacks WHERE stack_id IN (:stack_id, 0)",
    "SELECT * FROM frames WHERE stack_id IN (:stack_id, 0)",
    "SELECT * FROM frames WHERE stack_id = :stack_id",
    *(
        f"SELECT {column}, sum(value_ns) FROM {view} JOIN {joined} USING (stack_id)"
        f" WHERE {f} GROUP BY 1"
        for view in ("samples", "events")
        for joined, column in (("stacks", "leaf"), ("stacks", "folded"), ("frames", "function"))
        for f in (*FILTERS, "trace_id = :trace_id", "trace_id IN (:trace_id, 'ab')")
    ),
]


def test_work_does_not_grow_with_the_store(stores):
    small, large = stores
    work = {query: (steps(small, query), steps(large, query)) for query in QUERIES}

    # A scan would add several steps for each of the 1,900 more profiles.
    assert {query: pair for query, pair in work.items() if pair[1] > pair[0] + 1900} == {}


def test_the_measure_notices_a_scan(stores):
    small, large = (steps(db, "SELECT * FROM profiles WHERE sample_count = 1") for db in stores)

    assert large > small + 1900


def test_plans_build_no_temporary_index_or_copy_of_a_view(stores):
    _, db = stores
    ids = dict.fromkeys(
        ["resource_id", "time_unix_nano", "profile_id", "assigned", "trace_id", "stack_id"]
    )
    with db.connect() as connection:
        for query in QUERIES:
            plan = "\n".join(
                row[3] for row in connection.execute(f"EXPLAIN QUERY PLAN {query}", ids)
            )
            assert not re.search("AUTOMATIC|MATERIALIZE|BLOOM", plan), f"{query}\n{plan}"


def statements_in(source):
    """The C strings that are whole SQL statements."""
    literal = r'"((?:[^"\\\n]|\\.)*)"'
    for found in re.finditer(rf"(?:{literal}\s*)+", source.read_text()):
        text = "".join(re.findall(literal, found[0]))
        if re.match("SELECT|UPDATE|DELETE|WITH|INSERT", text):
            yield text


def test_the_statistics_lead_no_statement_of_ours_through_the_whole_time_index(stores):
    sources = [file for folder in ("storage", "query") for file in (ROOT / folder).rglob("*.c")]
    statements = [sql for file in sources for sql in statements_in(file) if "_windows" in sql]

    def reads_it_whole(connection, sql):
        return any(
            step.endswith("_windows_by_time") for step in plans.explain(connection, sql) or []
        )

    with stores[0].connect() as connection:
        assert sum(plans.explain(connection, sql) is not None for sql in statements) > 10
        assert [sql for sql in statements if reads_it_whole(connection, sql)] == []


def test_no_statement_of_ours_builds_an_index_or_a_filter_of_a_whole_table(stores):
    sources = [file for folder in ("storage", "query") for file in (ROOT / folder).rglob("*.c")]
    statements = [sql for file in sources if file.name != "check.c" for sql in statements_in(file)]

    with stores[0].connect() as connection:
        steps = [(sql, step) for sql in statements for step in plans.explain(connection, sql) or []]

    assert len(steps) > 100
    assert [sql for sql, step in steps if "AUTOMATIC" in step or "BLOOM" in step] == []
