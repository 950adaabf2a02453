"""Time limits inside functions and regular expressions, and keys with dots."""

import itertools
import sqlite3
from contextlib import closing

import pytest

from support.model import Profile, Sample, cpu_profile

RUN = "replace(hex(zeroblob({})), '0', 'a')".format  # twice as many times the letter a
KEYS = (
    "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 100000) "
    "SELECT json_group_object('{}' || i, 1) FROM n)"
).format
# Each would run for minutes or hours.
SLOW_CALLS = [
    f"instr({RUN(4000000)}, {RUN(2000000)} || 'b')",
    f"replace({RUN(4000000)}, {RUN(2000000)} || 'b', '')",
    f"trim({RUN(1000000)}, hex(zeroblob(1000000)) || 'a')",
    f"LTRIM({RUN(1000000)}, hex(zeroblob(1000000)) || 'a')",
    f"\"rtrim\"({RUN(1000000)}, hex(zeroblob(1000000)) || 'a')",
    f"{RUN(4000000)} LIKE '%' || {RUN(490)} || 'b'",
    f"{RUN(4000000)} LIKE '%' || {RUN(490)} || 'b' ESCAPE '!'",
    f"{RUN(4000000)} GLOB '*' || {RUN(490)} || 'b'",
    f"printf('{'%.2000000000c' * 50}', 'a')",
    "format('%d%%%*.*c', 1, 1, -2000000000, 'a')",
    f"json_patch({KEYS('a')}, {KEYS('b')})",
]


def post(server, statement):
    return server.request("POST", "/api/v1/sql", statement.encode())


def test_a_call_that_could_not_be_stopped_is_refused(server):
    for call in SLOW_CALLS:
        response = post(server, f"SELECT {call}")
        assert response.status == 413, call
        assert "could not be stopped" in response.json()["error"]


def test_guarded_functions_give_what_stock_sqlite_gives(db):
    values = ["NULL", "''", "'aXé.b'", "'X'", "12.5", "2", "x'6158'", "'%x_'", "'*[é]*'"]
    documents = ["NULL", """'{"a":{"b":[1,2]},"a.b":3,"n":null}'""", "'[1,[2]]'", "7"]
    paths = ["NULL", "'$'", "'$.a.b'", "'$.a.b[1]'", "'$.x.y'", "'$.n'", "'$[1]'"]
    calls = [
        form.format(a, b)
        for a, b in itertools.product(values, values)
        for form in (
            *(name + "({}, {})" for name in ("instr", "trim", "ltrim", "rtrim", "printf")),
            *("replace({}, {}, 5)", "{} LIKE {}", "{} LIKE {} ESCAPE 'a'", "{} GLOB {}"),
            "format('%5.2f|%.3c|%s', {}, {})",
        )
    ] + [
        f"json_array({form.format(document, path)})"
        for document, path in itertools.product(documents, paths)
        for form in (
            *("{} -> {}", "{} ->> {}", "json_extract({}, {})", "json_extract({}, {}, '$.n')"),
            *("json_type({}, {})", "json_array_length({}, {})", "json_remove({}, {})"),
            "json_patch({0}, {0} -> {1})",
        )
    ]
    statement = f"SELECT {', '.join(f'quote({call})' for call in calls)}"
    with closing(sqlite3.connect(":memory:")) as stock:
        (expected,) = stock.execute(statement)

    db.load(cpu_profile())
    named = ", ".join(f"quote({call}) AS c{n}" for n, call in enumerate(calls))
    (row,) = db.run("sql", "--format", "json", "-", stdin=f"SELECT {named}".encode()).json()

    assert dict(zip(calls, row.values(), strict=True)) == dict(zip(calls, expected, strict=True))


def test_an_unquoted_key_with_dots_gives_its_value(server, db):
    resource = {"k8s.pod.name": "api-7", "process.command_args": ["api", "-v"], "a.b": {"c": 4}}
    server.store([Profile([Sample("main", [1], attributes={"thread.id": 9})], resource)])
    expected = {
        "labels ->> 'k8s.pod.name'": "api-7",
        "labels ->> '$.k8s.pod.name'": "api-7",
        "labels ->> ('k8s.' || 'pod.name')": "api-7",
        "labels -> 'k8s.pod.name'": '"api-7"',
        "attributes ->> 'thread.id'": 9,
        "json_extract(labels, '$.thread.id', '$.k8s.pod.name')": '[9,"api-7"]',
        "json_type(labels, '$.thread.id')": "integer",
        "json_array_length(labels, '$.process.command_args')": 2,
        "labels ->> '$.process.command_args[1]'": "-v",
        "labels ->> 'a.b.c'": 4,
        "json_remove(attributes, '$.thread.id')": "{}",
        "labels ->> 'k8s.pod.uid'": None,
    }
    statement = f"SELECT {', '.join(expected)} FROM samples"

    assert post(server, statement).json()["rows"] == [expected]
    assert db.run("sql", "--format", "json", statement).json() == [expected]


def test_a_malformed_path_is_still_an_error(db):
    db.load(cpu_profile())
    assert "JSON path error" in db.run("sql", "SELECT json_extract('{}', 'a.b')", status=2).stderr


# Each would run for minutes. The first have many slow matches, and the next a single one.
SLOW_STATEMENTS = [
    "SELECT count(*) FROM top WHERE focus = '^(a+)+\\d'",
    "SELECT count(*) FROM top WHERE hide = '^(a+)+\\d'",
    """SELECT count(*) FROM top('{tag=~"(a+)+[0-9]"}')""",
    "SELECT count(*) FROM top WHERE \"ignore\" = '(?:b|b){14}[cd]'",
    """SELECT count(*) FROM top('{long=~"(.*?)(?=b*+[cd]).*"}')""",
    "SELECT " + " + ".join(f"length(hex(randomblob({10**7 + n})))" for n in range(900)),
]


@pytest.mark.parametrize("statement", SLOW_STATEMENTS, ids=range(len(SLOW_STATEMENTS)))
def test_the_time_limit_holds_inside_an_expression(serve, statement):
    server = serve("--sql-timeout", "100ms")
    names = [f"{'a' * 17}!{n}" for n in range(3000)]
    samples = [Sample(name, [1], attributes={"tag": name}) for name in names]
    server.store([Profile([*samples, Sample("b" * 500_000, [1])], {"long": "b" * 500_000})])
    before = server.cpu_seconds()

    response = post(server, statement)

    assert "limit of 100" in response.json()["error"]
    assert server.cpu_seconds() - before < 5
