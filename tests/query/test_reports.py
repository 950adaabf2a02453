"""The engine on the command line and in SQL: top, diff, list, delete, and the functions."""

import csv
import io
import json
import random
import sqlite3
import subprocess
import time
from itertools import chain

import pytest
from test_queries import TICK, go_cpu, random_fleet, random_selection, seconds, sums

from support import answers, product
from support.corpus import CORPUS, needs_corpus
from support.model import NOON, SECOND, Profile, Sample, assert_same, cpu_profile

EXTENSION = product.BINARY.with_name("profstore.so")
LATER = NOON + 60 * SECOND


def rows(db, command, *args, **options):
    return db.run(command, "--format", "json", *args, **options).json()


@pytest.fixture
def shop(db):
    notes = {"pprof.profile.comment": ["one", "two"], "pprof.profile.doc_url": "https://a.test/"}
    return db.load(
        [cpu_profile({"main;parse": 3000, "main;=cmd\x1b": 1000}, attributes=notes)],
        [cpu_profile({"main;parse": 1000, "main;render": 3000}, "web", time=LATER)],
    )


def test_top_for_people_and_for_scripts(shop):
    assert shop.run("top", "--select", "service_name=api", "--limit", "2").stdout == (
        "cpu: 40.0 s in 1 profile, from 2026-01-01T12:00:00Z to 2026-01-01T12:00:10Z\n"
        "\n"
        "  self  self_percent   total  total_percent  function\n"
        "30.0 s         75.0%  30.0 s          75.0%  parse\n"
        "10.0 s         25.0%  10.0 s          25.0%  =cmd\\x1b\n"
        "(2 of 3 rows; --limit 0 shows all)\n"
    )
    table = list(csv.reader(io.StringIO(shop.run("top", "--format", "csv").stdout)))
    assert [row[:3] for row in table[:2]] == [
        ["function", "self", "total"],
        ["parse", "40000000000", "40000000000"],
    ]
    assert table[3][0].startswith("'=cmd")
    assert rows(shop, "top", "--sort", "total")[0]["function"] == "main"
    assert [row["relation"] for row in rows(shop, "top", "--function", "parse")] == [
        "caller",
        "self",
    ]

    assert shop.run("top", "--format", "json").stderr == "the values are cpu, in nanoseconds\n"

    nothing = shop.run("top", "--format", "json", "--select", "service_name=x")
    assert (nothing.json(), "its values are api, web" in nothing.stderr) == ([], True)
    assert "expected a value" in shop.run("top", "--select", "a=", status=2).stderr


def test_times_as_people_type_them(db):
    now = time.time_ns()
    db.load([cpu_profile({"old": 1}), cpu_profile({"new": 1}, time=now - 600 * SECOND)])
    for start in ("-15m", "now-1h", "2 days ago", "2026-01-01 13:01", "2026-01-02", LATER // 10**6):
        found = rows(db, "top", "--from", start, "--to", "now", env={"TZ": "CET-1"})
        assert [row["function"] for row in found] == ["new"], start
    assert len(rows(db, "top", "--from", "2026-01-01 13:00", env={"TZ": "CET-1"})) == 2


def test_a_server_gives_the_same_output(shop, serve):
    url = serve().url
    gate = ("--select", "service_name=web", "--base-select", "service_name=api", "--fail-over", "5")
    for args in [
        ("top", "--by", "service_name"),
        ("top", "--format", "json", "--from", "2026-01-01 13:01"),
        ("top", "--format", "csv", "--type", "wall"),
        ("list", "values", "service_name"),
        ("list",),
        ("diff", *gate),
    ]:
        options = {"status": None, "env": {"TZ": "CET-1"}}
        assert product.run(*args, "--server", url, **options) == shop.run(*args, **options)


def test_the_gate_of_a_diff(shop):
    def gate(base, points, status):
        selections = ("--select", "service_name=web", "--base-select", f"service_name={base}")
        return shop.run("diff", *selections, "--fail-over", points, status=status)

    failed = gate("api", 5, status=1)
    assert "render grew by 75.00 percentage points" in failed.stderr
    assert "+30.0 s" in failed.stdout
    gate("api", 80, status=0)
    assert "the base is empty" in gate("typo", 5, status=1).stderr


def test_list(shop):
    shop.load(go_cpu({"a": 1}, time=NOON - SECOND))
    listed = rows(shop, "list")
    columns = "profile_id, kind, sample_count, total, total_ns, time_unix_nano"
    fields = ("profile_id", "kind", "samples", "total", "total_ns", "time")
    expected = shop.rows(f"SELECT {columns} FROM profiles ORDER BY 6 DESC, 1")
    assert [tuple(row[field] for field in fields) for row in listed] == expected
    assert (listed[1]["comments"], listed[1]["doc_url"]) == ("one\ntwo", "https://a.test/")
    assert len(rows(shop, "list", "--type", "cpu")) == 3
    assert rows(shop, "list", "--limit", "1") == listed[:1]
    assert rows(shop, "list", "--focus", "render") == listed[:1]


@pytest.mark.parametrize("served", [False, True])
def test_delete(db, serve, served):
    straddling = Sample("a", [], [LATER - 1, LATER], {"thread.name": "t"})
    threaded = Profile([straddling], {"service.name": "api"})
    kept = [cpu_profile({"main;b": 2}, "web"), cpu_profile({"main;c": 3}, time=LATER)]
    kept = [Profile(**vars(p) | {"profile_id": bytes([n + 1]) * 16}) for n, p in enumerate(kept)]
    db.load([threaded, *kept, cpu_profile(sample_type=("alloc_space", "bytes"))])
    server = serve() if served else None
    before = rows(db, "top", "--select", "service_name=web")
    if served:
        assert answers.Store(server).top().keys() == {"main", "a", "b", "c"}

    assert "--all" in db.run("delete", status=2).stderr
    assert "--all" in db.run("delete", "--select", "{}", status=2).stderr
    assert "whole profiles" in db.run("delete", "--select", "thread.name!=x", status=2).stderr
    assert "its values are" in db.run("delete", "--select", "service_name=x").stderr
    selection = ("--select", "service.name=api", "--to", seconds(LATER))
    assert db.run("delete", *selection, "--dry-run").stdout.startswith("would delete 2 profiles")
    assert db.count("profiles") == 4

    assert db.run("delete", *selection).stdout == "deleted 2 profiles with 2 samples\n"
    assert_same(db.export(), kept)
    assert rows(db, "top", "--select", "service_name=web") == before
    if served:
        assert answers.Store(server).top().keys() == {"main", "b", "c"}
        assert server.request("POST", "/api/v1/delete?all").status == 401
    assert rows(db, "delete", "--all") == [{"profiles": 2, "samples": 2, "dry_run": False}]
    db.run("check")


@pytest.mark.threaded
def test_a_store_of_many_parts(db, serve):
    """Two threads share such a scan, and a server remembers the outlines of its parts."""
    rng = random.Random(5)
    names = [f"f{n}" for n in range(30)]

    def request(second):
        def sample():
            stack = ";".join(["main", *rng.choices(names, k=4)])
            return Sample(stack, [], [NOON + second * SECOND + rng.randrange(SECOND)])

        settings = {"time": NOON + second * SECOND, "duration": SECOND}
        return [
            Profile([sample(), sample()], {"service.name": f"s{n}"}, **settings) for n in range(100)
        ]

    requests = [request(second) for second in range(50)]
    db.load(*requests[:45])
    store = answers.Store(serve())

    def verify(profiles):
        start = NOON + 2 * SECOND + SECOND // 2
        selected = list(answers.events(profiles, start=start))
        assert store.top(start=seconds(start)) == answers.top_of(selected)
        timeline = store.ask("timeline", start=seconds(start), step="10s")
        points = sums(((at - NOON) // (10 * SECOND), value) for _, _, at, value in selected)
        assert (timeline["series"][0]["points"], timeline["notes"]) == ([*points.values()], [])

    verify(chain(*requests[:45]))
    store.load(*requests[45:])
    verify(chain(*requests))
    db.run("delete", "--select", "service_name=s0")
    verify(chain(*(profiles[1:] for profiles in requests)))


VIEWS_TOP = """
WITH cost AS MATERIALIZED (SELECT stack_id, sum(value_ns) AS ns FROM events WHERE {} GROUP BY 1)
SELECT function, sum(ns * is_leaf), sum(ns)
FROM (SELECT function, ns, min(depth) = 0 AS is_leaf FROM cost JOIN frames USING (stack_id)
      GROUP BY stack_id, function)
GROUP BY 1 HAVING sum(ns)"""


def test_the_engine_the_views_and_a_model_agree(db):
    rng = random.Random(11)
    profiles = random_fleet(rng)
    db.load(profiles)
    when = "coalesce(event_time_unix_nano, time_unix_nano)"
    for _ in range(8):
        selection, options = random_selection(rng)
        for name in ("focus", "ignore", "hide"):
            selection.pop(name, None), options.pop(name, None)
        conditions = [
            f"{when} >= {selection.get('start', 0)} AND {when} < {selection.get('to', 2**62)}"
        ]
        conditions += [f"trace_id = '{options['trace']}'"] if "trace" in options else []
        for key, operator, value in selection.get("matchers", []):
            label = f"""CAST(coalesce(labels ->> '$."{key}"', '') AS TEXT)"""
            conditions.append(f"holds('{operator}', '{value}', {label})")
        with db.connect() as connection:
            connection.create_function("holds", 3, lambda o, w, v: answers.holds((0, o, w), {0: v}))
            views = connection.execute(VIEWS_TOP.format(" AND ".join(conditions))).fetchall()

        flags = [f"--{name.replace('start', 'from')}={value}" for name, value in options.items()]
        found = {
            r["function"]: (r["self"], r["total"]) for r in rows(db, "top", "--limit=0", *flags)
        }
        assert found == {name: (own, total) for name, own, total in views}, options
        assert found == answers.top_of(answers.events(profiles, **selection))


QUERIES = {
    """SELECT function, self, total, type, unit FROM top('{service.name="web"}') LIMIT 1""": [
        ("render", 3000 * TICK, 3000 * TICK, "cpu", "nanoseconds")
    ],
    "SELECT label, labels, total / 1e9 FROM top WHERE by = 'service_name' AND focus = 'parse'": [
        ("api", '{"service_name":"api"}', 30),
        ("web", '{"service_name":"web"}', 10),
    ],
    "SELECT id, parent_id, function FROM call_tree(NULL, 'cpu', 1767268860) WHERE inverted = 1": [
        (0, None, "total"),
        (1, 0, "parse"),
        (2, 1, "main"),
        (3, 0, "render"),
        (4, 3, "main"),
    ],
    "SELECT time_unix_nano, value / 1e9 FROM timeline WHERE step = '1m' AND function = 'parse'": [
        (NOON, 30),
        (LATER, 10),
    ],
    "SELECT function, self_points FROM diff('service_name=web', 'service_name=api') LIMIT 1": [
        ("render", 75)
    ],
    "SELECT leaf, value / 1e9 FROM folded('service_name=web') NATURAL JOIN stacks ORDER BY 1": [
        ("parse", 10),
        ("render", 30),
    ],
    """SELECT service_name, function FROM resources, top('service_name=' || service_name)
       WHERE top."limit" = 1 ORDER BY 1""": [("api", "parse"), ("web", "render")],
}


def test_sql_functions(shop):
    for query, expected in QUERIES.items():
        assert [tuple(row.values()) for row in rows(shop, "sql", query)] == expected
    assert "top: select: expected" in shop.run("sql", "SELECT * FROM top('{')", status=2).stderr
    assert "set with =" in shop.run("sql", 'SELECT * FROM top WHERE "from" > 5', status=2).stderr


@pytest.mark.skipif(product.is_sanitized(), reason="stock programs cannot load a sanitized library")
def test_the_extension_in_stock_programs(shop):
    with shop.connect() as connection:
        connection.enable_load_extension(True)
        connection.load_extension(str(EXTENSION))
        for query, expected in QUERIES.items():
            assert connection.execute(query).fetchall() == expected
        shop.load([cpu_profile({"late": 9000}, "new")])
        assert connection.execute("SELECT function FROM top LIMIT 1").fetchall() == [("late",)]

    query = "SELECT sum(self) AS total FROM top"
    command = ["sqlite3", "-bail", "-json", shop.path, f".load '{EXTENSION}'", query]
    done = subprocess.run(command, capture_output=True, check=True)
    assert (json.loads(done.stdout), done.stderr) == ([{"total": 170 * SECOND}], b"")

    foreign = sqlite3.connect(":memory:")
    foreign.execute("CREATE TABLE other (a)")
    foreign.enable_load_extension(True)
    foreign.load_extension(str(EXTENSION))
    with pytest.raises(sqlite3.OperationalError, match="not a profstore database"):
        foreign.execute("SELECT * FROM top")


@needs_corpus
def test_real_captures(db):
    for name in ("cpu.v1.9", "threads.v1.10"):
        db.run("import", "--service", name, CORPUS / "otlp" / f"async-profiler-{name}.pb.gz")
    sides = ("--select", "service_name=threads.v1.10", "--base-select", "service_name=cpu.v1.9")
    lambdas = [r for r in rows(db, "diff", *sides, "--limit=0") if "$$Lambda" in r["function"]]
    assert not [row for row in lambdas if "0x" in row["function"]]
    assert [row for row in lambdas if row["total"] and row["base_total"]]

    db.run("import", CORPUS / "otlp" / "ebpf-offcpu.v1.8.pb")
    waits = rows(db, "top", "--type", "off_cpu", "--limit=0")
    assert not [row for row in waits if row["self"] and "finish_task_switch" in row["function"]]
    total = db.value("SELECT sum(total_ns) FROM profiles WHERE kind = 'off_cpu'")
    assert sum(row["self"] for row in waits) == total
