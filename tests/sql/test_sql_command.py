"""`profstore sql`: its guards, and how rows are written. Reports write theirs the same way."""

import csv
import io
import os
import select
import signal
import subprocess

import pytest

from support.model import cpu_profile
from support.product import BINARY, PATIENCE, Database, environment

COUNT = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) "


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Database(tmp_path_factory.mktemp("sql") / "store.db").load(cpu_profile({"main;f": 2}))


def test_an_aligned_table(store):
    query = "SELECT 'é' AS name, 1 AS n, NULL AS note UNION ALL SELECT '日本語', 12.5, x'00ff'"

    assert store.run("sql", query).stdout.splitlines() == [
        "name       n  note",
        "é          1",
        "日本語  12.5  00ff",
    ]


def test_a_terminal_gets_no_control_characters(store):
    text = "char(27) || '[2J' || char(10, 155, 8238, 0) || CAST(x'ff' AS TEXT)"

    lines = store.run("sql", f'SELECT {text} AS "\x1b"').stdout.splitlines()

    assert lines == [r"\x1b", "\\x1b[2J\\n\\u009b\\u202e\ufffd\ufffd"]


def test_a_spreadsheet_gets_no_formula(store):
    query = """SELECT '=1+1' AS "@a", ' +x', '-2', -2, 'a;=b', 'two\n"lines"', '', NULL"""

    text = store.run("sql", "--format", "csv", query).stdout

    header, row = csv.reader(io.StringIO(text))
    assert header[0] == "'@a" and text.endswith(',"",\n') and '"a;=b"' in text
    assert row == ["'=1+1", "' +x", "'-2", "-2", "a;=b", 'two\n"lines"', "", ""]


def test_json_keeps_types_and_every_column(store):
    query = "SELECT 9223372036854775807 AS a, 2.0 AS a, 1e999 AS a, '=\x1b' AS \"a:2\""

    assert store.run("sql", "--format", "json", query).stdout == (
        '[{"a":9223372036854775807,"a:2":2.0,"a:3":"Infinity","a:2:2":"=\\u001B"}]\n'
    )


def test_no_rows_and_many_rows(store):
    for form, empty in ("table", "n\n"), ("csv", "n\n"), ("json", "[]\n"):
        assert store.run("sql", "--format", form, "SELECT 1 AS n WHERE 0").stdout == empty

    words = store.run("sql", COUNT + "SELECT n FROM c LIMIT 12000").stdout.split()
    assert words == ["n", *map(str, range(1, 12001))]


def test_a_query_from_a_saved_file(store):
    saved = "\ufeff-- leaves\r\nSELECT leaf\r\nFROM stacks WHERE leaf = 'f';\r\n-- end\r\n"

    assert store.run("sql", "-", stdin=saved.encode()).stdout == "leaf\nf\n"
    assert store.run("sql", "-- first\nSELECT 1 AS n").stdout == "n\n1\n"


def test_the_engines_functions_and_describing_pragmas(store):
    query = "SELECT function FROM top('{service.name=\"api\"}') WHERE self > 0"

    assert store.run("sql", query).stdout == "function\nf\n"
    assert "value_ns" in store.run("sql", "PRAGMA table_info(samples)").stdout


def test_it_can_change_and_reach_nothing(store, tmp_path):
    before = store.path.read_bytes()
    for query, cause in [
        ("DROP VIEW samples", "read-only"),
        ("CREATE TEMP TABLE t AS SELECT 1", "read-only"),
        (f"ATTACH '{store.path}' AS other", "read-only"),
        ("VACUUM INTO 'copy.db'", "read-only"),
        ("BEGIN", "read-only"),
        ("PRAGMA user_version = 9", "read-only"),
        ("PRAGMA hard_heap_limit = 1", "read-only"),
        ("SELECT load_extension('x')", "not authorized"),
        ("SELECT 1; PRAGMA hard_heap_limit = 1", "one statement"),
        ("SELECT ?", "parameter"),
        ('SELECT "valeu" FROM samples', "no such column"),
        ("/* nothing */;", "empty"),
    ]:
        assert cause in store.run("sql", query, status=2, cwd=tmp_path).stderr, query

    assert store.path.read_bytes() == before and not list(tmp_path.iterdir())


def test_a_failed_query_leaves_the_output_file_as_it_was(store, tmp_path):
    file = tmp_path / "out.csv"
    store.run("sql", "--format", "csv", "-o", file, "SELECT 1 AS n")

    result = store.run("sql", "-o", file, "--timeout", "50ms", COUNT + "SELECT n FROM c", status=1)

    assert "50.0 ms" in result.stderr
    assert file.read_text() == "n\n1\n" and list(tmp_path.iterdir()) == [file]


def test_progress_on_a_terminal_and_ctrl_c(store, tmp_path):
    terminal, other_end = os.openpty()
    command = [BINARY, "sql", "--db", store.path, "-o", "out", COUNT + "SELECT count(*) FROM c"]
    with subprocess.Popen(command, stderr=other_end, env=environment(), cwd=tmp_path) as process:
        os.close(other_end)
        try:
            assert select.select([terminal], [], [], PATIENCE)[0]
            shown = os.read(terminal, 100)
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == -signal.SIGINT
        finally:
            process.kill()
            os.close(terminal)

    assert shown.startswith(b"running") and not list(tmp_path.iterdir())
