"""The SQL console."""

import csv
import io
import re

import pytest
from page import cpu_by_sql
from playwright.sync_api import expect

from support.model import NOON, SECOND
from support.product import ROOT

API = '{service_name="api"}'
NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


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


def test_a_stopped_query_stays_stopped(visit, fleet):
    app = visit(fleet, view="sql").fill("SQL", NUMBERS + "SELECT count(*) FROM n")
    app.page.get_by_role("button", name="Run").click()
    app.click("Stop")
    asked = app.asked("sql")
    app.click("Switch between light and dark").click("Status", "link").click("SQL", "link")
    assert app.text(".result") == "The query was stopped."
    assert app.asked("sql") == asked

    app.page.get_by_role("button", name="Download CSV").click()
    app.click("Stop")
    expect(app.page.locator(".toast")).to_have_count(0)


def test_a_file_has_more_rows_than_the_table_and_tells_of_the_limit(visit, serve, db):
    app = visit(serve("--sql-max-rows", "60000"), view="sql")
    run_sql(app, NUMBERS + "SELECT i, 'two' || char(10) || 'lines' FROM n LIMIT 30000")
    assert app.text("output").startswith("The first 1,000 rows")
    assert app.save("Download CSV")[0] == "result.csv"

    app.fill("SQL", NUMBERS + "SELECT i, zeroblob(20) FROM n")  # long enough to be streamed
    name, data = app.save("Download CSV")
    assert (name, data.count(b"\n")) == ("first-60000-rows.csv", 60_001)
    expect(app.page.locator(".toast.failed")).to_contain_text("only the first 60,000 rows")


def test_a_long_query_survives_a_reload(visit, fleet):
    app = run_sql(visit(fleet, view="sql"), f"SELECT length('{'x' * 100_000}')")
    app.page.reload()
    assert result(app) == [["100000"]]


def test_the_cookbook_takes_the_range_and_spares_what_was_typed(visit, fleet):
    app = visit(fleet, view="sql", to="2026-01-01T12:00:20Z").fill("SQL", "SELECT 'half typed")

    def api_seconds():
        return float(dict(result(app))["api"])

    app.click("CPU by service")
    early = cpu_by_sql(app.db, "service_name = 'api' AND time_unix_nano < ?", NOON + 20 * SECOND)
    assert api_seconds() == early / SECOND
    app.page.locator("button.range").click()
    app.click("All time")
    assert api_seconds() == cpu_by_sql(app.db, "service_name = 'api'") / SECOND
    for recipe in app.page.locator("aside > button").all():
        recipe.click()
        assert "unixepoch()" not in app.settle().state["sql"]
        expect(app.page.get_by_role("alert")).to_have_count(0)
    app.click("Back to your query")
    expect(app.page.get_by_role("textbox", name="SQL")).to_have_value("SELECT 'half typed")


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
