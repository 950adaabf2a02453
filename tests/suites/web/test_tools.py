"""The SQL console, files in and out, signing in, the status, the first steps and the demo."""

import csv
import io
import re
import shlex
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest
import yaml
from playwright.sync_api import expect

from support import otlp, pprof
from support.fleet import BUILD_ID, MARKUP
from support.model import NOON, cpu_profile
from support.product import BINARY, PATIENCE, ROOT, Database, environment
from web.page import cpu_by_sql, top_by_sql

API = '{service_name="api"}'


def result(app):
    app.settle()
    return app.page.locator(".result tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def run_sql(app, statement):
    app.page.get_by_role("textbox", name="SQL").fill(statement)
    return app.press("Control+Enter")


def test_the_console_shows_exact_values_and_saves_them(visit, fleet):
    statement = "SELECT service_name, min(time_unix_nano) + 1, NULL AS '2' FROM profiles GROUP BY 1"
    app = run_sql(visit(fleet, view="sql"), statement)
    expected = [[name, str(time), "NULL"] for name, time, _ in app.db.rows(statement)]
    assert result(app) == expected
    assert expected[0][1] == str(NOON + 1)
    saved = list(csv.reader(io.StringIO(app.download("Download CSV").decode())))
    assert saved[1:] == [[name, time, ""] for name, time, _ in expected]

    run_sql(app, "DELETE FROM profiles")
    expect(app.page.get_by_role("alert")).to_be_visible()
    assert result(app.back()) == expected


def test_the_console_shows_the_first_rows_and_can_be_stopped(visit, fleet):
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
    app = run_sql(visit(fleet, view="sql"), numbers + "SELECT i FROM n LIMIT 1500")
    assert app.text("output").startswith("The first 1,000 rows")
    assert app.download("Download CSV").count(b"\n") == 1501

    app.page.get_by_role("textbox", name="SQL").fill(numbers + "SELECT count(*) FROM n")
    app.page.get_by_role("button", name="Run").click()
    assert app.click("Stop").text(".result") == "The query was stopped."


def test_the_columns_and_the_cookbook_are_at_hand(visit, fleet):
    app = visit(fleet, view="sql")
    stacks = app.page.locator("details", has=app.page.get_by_text("stacks", exact=True))
    stacks.locator("summary").click()
    columns = app.db.column("SELECT name FROM pragma_table_info('stacks')")
    expect(stacks.get_by_role("button")).to_have_text(columns)
    app.click("folded")
    expect(app.page.get_by_role("textbox", name="SQL")).to_have_value("folded")

    titles = re.findall(r"^## (.+)", (ROOT / "docs/cookbook.md").read_text(), re.MULTILINE)
    expect(app.page.locator("aside > button")).to_have_text(titles)
    shown = result(app.click(titles[0]))
    assert shown == [list(map(str, row)) for row in app.db.rows(app.state["sql"])]


@pytest.mark.parametrize(
    ("state", "table"),
    [
        ({"view": "profile", "select": API, "ignore": "it's|parse", "to": "1767268830"}, ".top"),
        ({"view": "compare", "select": '{service.version="2"}', "base_select": API}, ".top"),
        ({"group": "thread.name", "select": API}, ".services"),
    ],
)
def test_a_selection_as_sql_gives_the_table_on_view(visit, fleet, state, table):
    app = visit(fleet, **state)
    shown = {name: values for name, *values in app.rows(table)}
    rows = result(app.click("Export").click("Show this selection as SQL"))
    assert {name: list(map(int, values[: len(shown[name])])) for name, *values in rows} == shown


def test_downloads_hold_the_selection_on_view(visit, fleet, db):
    app = visit(fleet, view="profile", select=API, focus="render")
    expected = top_by_sql(app.db, "folded LIKE '%render%'")
    folded = app.click("Export").download("Folded stacks").decode().splitlines()
    assert sum(int(line.split()[-1]) for line in folded) == expected["main"][1]
    for name in ("pprof", "OTLP", "OTLP as JSON"):
        copy = Database(db.path.with_name(f"{name}.db"))
        copy.run("import", "-", stdin=app.click("Export").download(name))
        assert top_by_sql(copy) == expected
        assert copy.value("SELECT count(*) FROM profiles WHERE kind = 'inuse'") == 0


@pytest.mark.skipif(not shutil.which("go"), reason="Go is absent")
def test_the_copied_command_runs_go_tool_pprof(visit, fleet, tmp_path):
    app = visit(fleet, view="profile", select=API).click("Export")
    command = shlex.split(app.click("Copy the go tool pprof command").clipboard())
    command[3:4] = ["-top", "-unit=ns"]  # in place of its own web page
    settings = environment({"PPROF_TMPDIR": tmp_path})
    table = subprocess.run(command, env=settings, capture_output=True, text=True, check=True).stdout
    rows = re.findall(r"^ *(\d+)(?:ns)? .*?% +\S+% +(\d+)ns +\S+% +(\w+)$", table, re.MULTILINE)
    assert {name: (int(own), int(total)) for own, total, name in rows} == app.top()


def test_dropped_files_are_imported_and_shown(visit, server):
    app = visit(server)
    app.drop("bad.bin", b"\x00\x01\x02")
    expect(app.page.locator(".toast.failed")).to_contain_text("Importing bad.bin failed")

    app.drop("perf.folded", b"\xef\xbb\xbfmain;a 3\r\nmain;b 4\r\n")
    expect(app.page.locator(".top")).to_be_visible()
    assert app.top() == {"b": (4, 4), "a": (3, 3), "main": (0, 7)}
    assert app.state["select"] == '{service_name="perf.folded"}'

    app.drop("dump.otlp", otlp.frame([cpu_profile({"main;sent": 2})]))
    expect(app.page.locator(".top")).to_contain_text("sent")
    assert app.top() == top_by_sql(app.db, "service_name = 'api'")

    data = pprof.example().SerializeToString()
    app.page.locator("input[type=file]").set_input_files(
        {"name": "cpu.pb", "mimeType": "application/octet-stream", "buffer": data}
    )
    expect(app.page.get_by_role("combobox", name="Selector")).to_have_value(re.compile("cpu.pb"))
    assert app.top()


def test_an_empty_store_shows_settings_and_rejections_until_a_profile_arrives(visit, server):
    assert server.export(b"\xff\xff").code == "INVALID_ARGUMENT"
    app = visit(server)
    settings = yaml.safe_load(app.click("Copy").clipboard())
    (name,) = settings["service"]["pipelines"]["profiles"]["exporters"]
    assert settings["exporters"][name]["endpoint"] == server.grpc
    assert settings["exporters"][name]["tls"] == {"insecure": True}
    rejections = app.page.get_by_role("region", name="Recent rejections")
    expect(rejections).to_contain_text(server.export(b"\xff\xff").message)

    server.store([cpu_profile(service=MARKUP)])
    expect(app.page.get_by_role("link", name=MARKUP)).to_be_visible()
    app.click("Status", "link")
    expect(app.page.get_by_role("region", name="Senders")).to_contain_text("127.0.0.1")


def test_the_status_lists_binaries_without_symbols(visit, fleet):
    app = visit(fleet, view="status")
    share = cpu_by_sql(app.db, "leaf LIKE 'libzip%'") / cpu_by_sql(app.db)
    row = app.page.get_by_role("region", name="Binaries without symbols").locator("tbody tr")
    for text in ("libzip.so", BUILD_ID, f"{share:.1%}", "profstore symbols add"):
        expect(row).to_contain_text(text)


def test_signing_in_and_out(visit, serve, db):
    db.load([cpu_profile()])
    tokens = {f"PROFSTORE_{kind}_TOKEN": kind * 8 for kind in ("SEND", "READ", "ADMIN")}
    server = serve("--allow-host", "profstore.test", env=tokens)
    remote = SimpleNamespace(url=server.url.replace("127.0.0.1", "profstore.test"), db=db)
    app = visit(remote, view="profile")
    field = app.page.get_by_label("Read or admin token")
    field.fill("wrong")
    app.press("Enter")
    expect(app.page.get_by_role("dialog")).to_contain_text("does not know this token")
    field.fill(" " + "READ" * 8)
    app.press("Enter")
    expect(app.page.locator(".top")).to_be_visible()
    assert app.open(view="profile").top() == top_by_sql(db)
    assert app.click("Export").download("Folded stacks").startswith(b"main;work ")
    assert not any("READ" in request.url for request in app.requests)

    app.drop("a.folded", b"a 1\n")
    expect(app.page.locator(".toast.failed")).to_contain_text("token")
    app.page.get_by_role("button", name="Sign out").click()
    expect(app.page.get_by_role("dialog", name="Sign in")).to_be_visible()


def test_the_demo_serves_a_generated_fleet_and_leaves_nothing(visit, tmp_path):
    command = [ROOT / "scripts/run", "--demo", "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    settings = {"PROFSTORE": BINARY, "TMPDIR": tmp_path, "PROFSTORE_DB": tmp_path / "mine.db"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=environment(settings), cwd=tmp_path
    ) as demo:
        try:
            url = next(line.split()[1] for line in demo.stdout if line.split()[:1] == ["HTTP"])
            (path,) = tmp_path.glob("*/demo.db")
            app = visit(SimpleNamespace(url=url, db=Database(path)))
            assert "generated" in app.text(".banner")
            assert {name for name, _ in app.rows(".services")} >= {"checkout", "search"}
            app.click("checkout", "link").click("Compare", "link")
            expect(app.page.locator(".top .more").first).to_be_visible()
        finally:
            demo.send_signal(signal.SIGTERM)
        assert demo.wait(PATIENCE) == 0
    assert list(tmp_path.iterdir()) == []
