"""The comparison of two periods, selections or versions."""

import re
from dataclasses import replace

import pytest
from page import cpu_by_sql, top_by_sql
from playwright.sync_api import expect

from support.model import NOON, SECOND, cpu_profile

API = '{service_name="api"}'
VERSION = """labels ->> '$."service.version"' = ?"""
HALVES = "event_time_unix_nano < ?", "event_time_unix_nano >= ?"
MIDDLE = NOON + 30 * SECOND


def changes(before, after, scale=1):
    zero = (0, 0)
    return {
        name: pytest.approx(
            tuple(after.get(name, zero)[i] - scale * before.get(name, zero)[i] for i in (0, 1)),
            abs=2,
        )
        for name in before | after
    }


def totals(app):
    cells = app.settle().page.locator(".pair .summary b")
    return cells.evaluate_all("cells => cells.map(cell => Number(cell.dataset.value))")


def test_it_starts_with_the_two_halves_and_scales_by_exposure(visit, fleet):
    app = visit(fleet, view="profile", select=API).click("Compare", "link")
    before, after = (top_by_sql(app.db, half, MIDDLE) for half in HALVES)
    assert app.top() == changes(before, after)
    assert app.rows(".top")[0][0] == "compile"

    app.drag(app.page.locator(".side-base .plot"), (0.001, 0.5), (0.163, 0.5))
    before = top_by_sql(app.db, HALVES[0], NOON + 10 * SECOND)
    assert app.top() == changes(before, after, 3)
    assert totals(app) == [before["main"][1], after["main"][1]]
    assert "Per second of profiling" in app.text(".verdict")
    assert "×3" in app.text(".verdict")
    assert app.click("Absolute").top() == changes(before, after)


@pytest.mark.parametrize("order", [1, -1])
def test_the_halves_give_way_to_typed_versions_also_after_a_reload(visit, fleet, order):
    app = visit(fleet, view="compare", select=API)
    app.open(**app.state)
    for side, version in [("Baseline", 1), ("Comparison", 2)][::order]:
        app.fill(f"{side} selector", f'{{service.version="{version}"}}').press("Enter")
    before, after = (top_by_sql(app.db, VERSION, version) for version in "12")
    assert totals(app) == [before["main"][1], after["main"][1]]
    assert app.click("Shares").top() == changes(before, after, after["main"][1] / before["main"][1])

    places = {app.hover_frame(3, x / 20).split()[0]: x / 20 for x in range(1, 17)}
    assert "Total 0 → 900 ms new" in app.hover_frame(3, places["compile"])
    red, _, blue, _ = app.frame_colour(3, places["compile"])
    assert red > blue
    red, _, blue, _ = app.frame_colour(3, places["parse"])
    assert red < blue


def test_one_sides_range_leaves_the_other_alone_and_both_charts_have_one_scale(visit, fleet):
    app = visit(fleet, view="compare", select='{service_name="worker"}', base_select=API)
    tops = app.page.locator(".level:first-child")
    assert len(set(tops.all_inner_texts())) == 1
    axis = app.text(".side-base .time-axis")
    app.page.locator(".side-main button.range").click()
    app.fill("From", "2026-01-01T12:00:10").fill("To", "2026-01-01T12:00:30").click("Apply")
    assert app.text(".side-base .time-axis") == axis
    assert totals(app) == [cpu_by_sql(app.db, "service_name = 'api'"), 500_000_000]


def test_an_empty_side_and_a_function_that_is_gone(visit, fleet):
    app = visit(fleet, view="compare", select='{service_name="none"}', base_select=API)
    expect(app.page.locator(".top tbody tr", has_text="compile")).to_contain_text("−900 ms")
    assert "The comparison has no samples" in app.text(".verdict")

    one, two = (f'{{service.version="{version}"}}' for version in "12")
    app.open(view="compare", select=two, base_select=one, function="query")
    assert "Total 90.0 ms → 0 (gone)" in app.text(".callers")
    assert app.rows('[aria-label="Callers"]') == [("serve", -90_000_000)]


def test_one_click_compares_a_version_with_the_one_before(visit, serve, db):
    def run(version, minutes, cost):
        resource = {"service.name": "api", "service.version": version}
        made = cpu_profile({"main;work": cost}, time=NOON + minutes * 60 * SECOND)
        return replace(made, resource=resource)

    # Their names are not in their order, and a day's timeline has the last two in one bucket.
    db.load([run("9", -1440, 1), run("b", 0, 20), run("10", 1, 300)])
    app = visit(serve(), view="profile", select=API, from_="2026-01-01T12:00:50Z")
    app.click("Compare with the previous version")
    assert totals(app) == [200_000_000, 3_000_000_000]

    app.open(view="profile", select='{service.name="api", service.version="b"}')
    assert totals(app.click("Compare with the previous version")) == [10_000_000, 200_000_000]
    app.open(view="profile", select='{service.name="api", service.version="9"}')
    app.click("Compare with the previous version")
    expect(app.page.locator(".toast.failed")).to_contain_text("No earlier version")


def test_a_callers_own_noise_is_not_coloured_as_a_change(visit, serve, db):
    old = cpu_profile({"main": 1000, "main;work": 1000}, "old")
    db.load([old, cpu_profile({"main": 995, "main;work": 3000}, "new")])
    app = visit(serve(), view="compare", select="service_name=new", base_select="service_name=old")
    rows = app.page.locator(".top tbody tr")
    expect(rows.filter(has_text="work").locator(".more")).to_have_count(2)
    expect(rows.filter(has_text="main").locator(".more, .less")).to_have_class(re.compile("more"))
