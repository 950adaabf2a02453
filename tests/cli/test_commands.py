"""The command line's frame, and `sql`, `import` and `export` as a user meets them."""

import csv
import io
import re
import subprocess
import threading
from pathlib import Path

import pytest

from support import otlp
from support.model import Profile, Sample, assert_same, cpu_profile
from support.product import BINARY, run
from support.programs import Program

COMMANDS = ["serve", "sql", "import", "export", "status", "check", "backup", "delete"]


def test_version():
    assert re.fullmatch(r"profstore \d+\.\d+\.\d+.*", run("--version").stdout.splitlines()[0])


def test_help_names_each_command_and_its_options():
    overview = run("--help").stdout

    for command in COMMANDS:
        assert command in overview
        assert "--db" in run(command, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["frobnicate"], "frobnicate"),
        (["serve", "--frobnicate"], "--frobnicate"),
        (["serve", "--db"], "--db"),
        (["sql"], "QUERY"),
        (["sql", "--format", "xml", "SELECT 1"], "xml"),
        (["import"], "FILE"),
        (["export", "--format", "xml"], "xml"),
    ],
    ids=str,
)
def test_wrong_usage_exits_2_and_creates_nothing(tmp_path, arguments, cause):
    result = run(*arguments, status=2, cwd=tmp_path)

    assert cause.lower() in result.stderr.lower()
    assert not result.stdout and not list(tmp_path.iterdir())


def test_reading_a_store_that_is_not_there(db):
    for command in (
        ["sql", "SELECT 1"],
        ["export", "--format", "otlp"],
        ["check"],
        ["delete", "--all"],
    ):
        assert db.path.name in db.run(*command, status=1).stderr

    assert not db.path.exists()


def test_sql_in_each_format(db):
    db.load(cpu_profile({'main;a,"b"': 3}))
    query = "SELECT leaf, value, trace_id FROM samples JOIN stacks USING (stack_id)"

    assert db.run("sql", "--format", "json", query).json() == [
        {"leaf": 'a,"b"', "value": 3, "trace_id": None}
    ]
    rows = list(csv.reader(io.StringIO(db.run("sql", "--format", "csv", query).stdout)))
    assert rows == [["leaf", "value", "trace_id"], ['a,"b"', "3", ""]]
    assert re.search(r'leaf +value +trace_id.*a,"b" +3', db.run("sql", query).stdout, re.DOTALL)


def test_sql_names_its_error_and_cannot_write(db):
    db.load(cpu_profile())

    for query, cause in (
        ("SELECT nothing_here FROM samples", "nothing_here"),
        ("DELETE FROM _parts", "read"),
    ):
        result = db.run("sql", query, status=None)
        assert result.status in (1, 2) and cause in result.stderr

    assert db.count("profiles") == 1


def test_import_names_a_bad_file_and_keeps_what_came_before_the_fault(db, tmp_path):
    (tmp_path / "cut.otlp").write_bytes(otlp.frame(cpu_profile(), cpu_profile(service="cut"))[:-5])

    for name in "cut.otlp", "missing.otlp":
        assert name in db.run("import", name, status=1, cwd=tmp_path).stderr

    assert_same(db.export(), [cpu_profile()])


def test_import_fails_if_a_profile_is_rejected_and_stores_the_others(db):
    request = otlp.encode([cpu_profile(), Profile([Sample("no;values")])])

    assert "values" in db.run("import", "-", stdin=request, status=1).stderr

    assert_same(db.export(), [cpu_profile()])


def test_export_reports_an_output_that_cannot_be_written(db):
    db.load(cpu_profile())

    assert "/dev/full" in db.run("export", "--format", "otlp", "-o", "/dev/full", status=1).stderr


def test_export_does_not_overwrite_the_store(db):
    db.load(cpu_profile())

    assert db.run("export", "--format", "otlp", "-o", db.path, status=None).status in (1, 2)

    assert_same(db.export(), [cpu_profile()])


def test_secrets_are_wiped_from_the_command_line(db):
    def command_line(handler, *_):
        shown.append(Path(f"/proc/{process.pid}/cmdline").read_text())
        handler.reply(404)

    shown, started = [], threading.Event()
    with Program(lambda *request: started.wait() and command_line(*request)) as program:
        url = f"http://ann:hunter2@{program.address}/x"
        arguments = ["import", "--token", "hunter3", "--token=hunter4", "--db", db.path, url]
        with subprocess.Popen([BINARY, *arguments], stderr=subprocess.DEVNULL) as process:
            started.set()

    assert program.address in shown[0] and "hunter" not in shown[0]
    assert program.requests[0][1]["Authorization"] == "Basic YW5uOmh1bnRlcjI="
