"""The heat map draws and selects the same samples, and says what it leaves out."""

from page import WIDTHS, top_by_sql
from playwright.sync_api import expect

from support.model import NOON, SECOND, Profile, Sample, cpu_profile

API = '{service_name="api"}'
BETWEEN = "event_time_unix_nano >= ? AND event_time_unix_nano < ?"
MS = 10**6


def test_a_drag_or_a_click_selects_part_of_a_second(visit, fleet):
    app = visit(fleet, view="heatmap", select=API, from_=NOON // SECOND, to=NOON // SECOND + 10)
    assert app.text(".summary span").startswith("5 seconds")
    assert "30.0 ms in a cell" in app.text(".heat-legend")
    plot = app.page.locator(".heatmap .plot")
    app.drag(plot, (0.01, 0.11), (0.01, 0.19))
    assert app.state["window"] == "2026-01-01T12:00:01.100Z/2026-01-01T12:00:01.200Z"
    assert app.top() == top_by_sql(app.db, BETWEEN, NOON + 1100 * MS, NOON + 1200 * MS)
    app.drag(plot, (0.5, 0.03), (0.5, 0.03))
    assert app.top() == top_by_sql(app.db, BETWEEN, NOON + 3020 * MS, NOON + 3040 * MS)


def test_samples_without_timestamps_are_named_and_stay_out(visit, fleet):
    app = visit(fleet, view="heatmap")
    timed = top_by_sql(app.db, "event_time_unix_nano IS NOT NULL")
    assert app.top() == timed
    expect(app.page.get_by_role("note")).to_contain_text("1.25 s")  # 5 of the worker's profiles
    folded = app.click("Export").download("Folded stacks").decode().splitlines()
    assert sum(int(line.split()[-1]) for line in folded) == timed["main"][1]

    app.open(view="heatmap", window="2026-01-01T12:00:10Z/2026-01-01T12:00:12Z")
    assert app.top() == top_by_sql(app.db, BETWEEN, NOON + 10 * SECOND, NOON + 12 * SECOND)
    app.open(view="heatmap", select='{service_name="worker"}')
    assert app.text(".heatmap .blank") == "These samples have no timestamps of their own"
    expect(app.page.locator(".workspace")).to_be_hidden()


def test_every_second_has_a_pixel_and_steps_reach_the_earlier_ones(visit, serve, db):
    def run(name, start, seconds):
        times = [start + n * SECOND for n in range(seconds)]
        return Profile([Sample(name, [], times)], time=start, duration=seconds * SECOND)

    db.load([run("long_ago", NOON - 7200 * SECOND, 60), run("lately", NOON, 900)])
    app = visit(serve(), view="heatmap")
    for width in WIDTHS:
        canvas = app.resize(width).page.locator(".heatmap canvas")
        seconds, pixels = canvas.evaluate("canvas => [canvas.width, canvas.clientWidth]")
        assert pixels / 2.5 < seconds <= pixels
        assert app.top() == {"lately": (seconds * 10 * MS,) * 2}

    assert app.click("Earlier").top() == {"long_ago": (600 * MS,) * 2}
    expect(app.page.get_by_role("button", name="Earlier")).to_be_disabled()
    assert list(app.click("Later").top()) == ["lately"]


def test_samples_without_timestamps_lead_to_the_profile(visit, serve, db):
    db.load([cpu_profile({"main;work": 3})])
    app = visit(serve(), view="heatmap")
    expect(app.page.get_by_text("Click or drag")).to_be_hidden()
    assert set(app.click("Profile has all of it.", "link").top()) == {"main", "work"}
