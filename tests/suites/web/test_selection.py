"""The overview, the pickers, the timeline and the URL."""

import uuid
from datetime import datetime
from urllib.parse import parse_qsl, urlsplit

import pytest
from page import WIDTHS, cpu_by_sql, top_by_sql
from playwright.sync_api import expect

from support.fleet import PROFILE_ID, SPAN, TRACE
from support.model import NOON, SECOND, Profile, Sample, cpu_profile

API = '{service_name="api"}'
BETWEEN = "event_time_unix_nano >= ? AND event_time_unix_nano < ?"


def nanoseconds(time):
    return round(datetime.fromisoformat(time).timestamp() * 1000) * 1_000_000


def test_the_overview_ranks_services_and_leads_to_their_code(visit, fleet):
    app = visit(fleet)
    assert app.rows(".services") == app.db.rows(
        "SELECT service_name, sum(total_ns) FROM profiles WHERE kind = 'cpu' "
        "GROUP BY 1 ORDER BY 2 DESC"
    )
    assert app.rows(".hottest")[0] == ("parse", top_by_sql(app.db)["parse"][0])

    app.click("api", "link")
    assert app.state == {"view": "profile", "select": API}
    assert app.top() == top_by_sql(app.db, "service_name = 'api'")
    assert app.back().state == {}
    expect(app.page.locator(".services")).to_be_visible()


def test_the_selector_completes_names_and_values(visit, fleet):
    app = visit(fleet, view="profile")
    app.press("s")
    app.page.keyboard.type("thr")
    expect(app.page.get_by_role("listbox").get_by_role("option")).to_have_text(["thread.name"])
    app.press("ArrowDown", "Enter")
    expect(app.page.get_by_role("listbox").get_by_role("option")).to_have_text(["gc", "http"])
    app.click("gc", "option")
    assert app.state["select"] == '{thread.name="gc"}'
    assert app.top() == top_by_sql(app.db, "thread_name = 'gc'")


def test_the_type_picker_changes_the_unit(visit, fleet):
    app = visit(fleet, view="profile", select=API).choose("Type", "Memory in use")
    assert app.total() == app.db.value("SELECT total FROM profiles WHERE kind = 'inuse'")
    assert app.text(".summary b") == "3.00 MiB"


def test_the_time_picker_takes_local_times(visit, fleet):
    app = visit(fleet, view="profile", select=API, options={"timezone_id": "Asia/Kolkata"})
    app.click("All time")
    app.page.get_by_label("From", exact=True).fill("2026-01-01T17:30:10")
    app.page.get_by_label("To", exact=True).fill("2026-01-01T17:30:30")
    app.click("Apply")
    assert app.state["from"] == "2026-01-01T12:00:10Z"
    assert app.top() == top_by_sql(app.db, BETWEEN, NOON + 10 * SECOND, NOON + 30 * SECOND)
    assert "17:30:10 – 17:30:30" in app.text("button.range")


def test_a_drag_on_the_timeline_selects_its_period(visit, fleet):
    app = visit(fleet, view="profile", select=API)
    whole = app.total()
    app.drag(app.page.locator(".plot"), (0.7, 0.5), (0.3, 0.5))
    period = nanoseconds(app.state["from"]), nanoseconds(app.state["to"])
    assert period == pytest.approx((NOON + 18 * SECOND, NOON + 42 * SECOND), abs=2 * SECOND)
    assert app.total() == cpu_by_sql(app.db, BETWEEN, *period) < whole
    assert app.back().total() == whole


def test_the_keyboard_selects_a_period(visit, fleet):
    app = visit(fleet, view="profile", select=API)
    app.page.locator(".plot").focus()
    app.press("Home", *["Shift+ArrowRight"] * 9, "Enter")
    period = nanoseconds(app.state["from"]), nanoseconds(app.state["to"])
    assert period[0] == NOON
    assert app.total() == cpu_by_sql(app.db, BETWEEN, *period)


def test_the_timeline_breaks_down_by_an_attribute(visit, fleet):
    app = visit(fleet, view="profile", select=API).choose("Break down by", "thread.name")
    gc = cpu_by_sql(app.db, "thread_name = 'gc'")
    share = gc / cpu_by_sql(app.db, "service_name = 'api'")
    entry = app.page.locator(".history .legend a").last
    expect(entry).to_have_text(f"gc{share:.1%}")
    entry.click()
    assert app.total() == gc


@pytest.mark.parametrize(
    ("typed", "column", "value"),
    [
        (f" 00-{TRACE.hex()}-{SPAN.hex()}-01 ", "trace_id", TRACE),
        (f"traceparent: 00-{TRACE.hex()}-{SPAN.hex()}-01", "trace_id", TRACE),
        (f'"trace_id": "{TRACE.hex()}",', "trace_id", TRACE),
        (f"'{uuid.UUID(bytes=PROFILE_ID)}'", "profile_id", PROFILE_ID),
        (SPAN.hex().upper(), "span_id", SPAN),
        (PROFILE_ID.hex(), "profile_id", PROFILE_ID),
    ],
)
def test_an_id_is_found_whatever_was_selected(visit, fleet, typed, column, value):
    app = visit(fleet, select='{service_name="none"}', from_="-5m").press("l")
    app.page.keyboard.insert_text(typed)
    app.press("Enter")
    expect(app.page.locator(".chip")).to_contain_text(value.hex())
    assert app.top() == top_by_sql(app.db, f"{column} = ?", value.hex())


def test_a_trace_id_of_64_bits_is_found(visit, serve, db):
    db.load([Profile([Sample("traced", [1], trace_id=bytes(8) + SPAN, span_id=b"12345678")])])
    app = visit(serve()).fill("Trace, span or profile id", SPAN.hex()).press("Enter")
    assert list(app.top()) == ["traced"]


def test_an_unknown_id_says_so(visit, fleet):
    app = visit(fleet)
    app.page.get_by_label("Trace, span or profile id").fill("ab" * 16)
    app.press("Enter")
    expect(app.page.locator(".toast")).to_contain_text("No samples have the id")


def test_a_copied_link_has_absolute_times_and_shows_the_same(visit, server):
    server.store([cpu_profile({"main;now": 7}, time=0, duration=0), cpu_profile({"main;old": 1})])
    app = visit(server, view="profile", from_="-15m", inverted=1, search="now")
    shown = app.top()
    assert list(shown) == ["now"]
    link = app.click("Copy link").clipboard()
    state = dict(parse_qsl(urlsplit(link).query))
    assert nanoseconds(state["to"]) - nanoseconds(state["from"]) == 900 * SECOND

    server.store([cpu_profile({"main;now": 5}, time=nanoseconds(state["to"]) + 1)])
    other = visit(server, **state)
    assert other.top() == shown
    expect(other.page.get_by_role("button", name="Inverted")).to_have_attribute(
        "aria-pressed", "true"
    )


def test_a_link_to_all_time_ends_at_the_newest_sample(visit, fleet):
    app = visit(fleet, view="profile")
    state = dict(parse_qsl(urlsplit(app.click("Copy link").clipboard()).query))
    assert nanoseconds(state["from"]) == NOON
    assert nanoseconds(state["to"]) == pytest.approx(NOON + 60 * SECOND, abs=SECOND)
    assert app.open(**state).top() == top_by_sql(app.db)


def test_an_empty_selection_offers_a_way_out(visit, fleet):
    app = visit(fleet, view="profile", select=API, from_="-5m")
    expect(app.page.get_by_role("heading", name="No samples match")).to_be_visible()
    assert app.click("Show all time").top() == top_by_sql(app.db, "service_name = 'api'")


def test_a_bad_selector_shows_the_servers_reason(visit, fleet):
    app = visit(fleet, view="profile", select='{a=~"("}')
    reason = fleet.get("/api/v1/top?select=%7Ba%3D~%22(%22%7D").json()["error"]
    expect(app.page.get_by_role("alert").first).to_contain_text(reason, ignore_case=True)
    expect(app.page.get_by_role("button", name="Try again")).to_have_count(0)
    app.page.get_by_role("combobox", name="Selector").fill(API)
    app.press("Enter")
    expect(app.page.get_by_role("alert")).to_have_count(0)


def test_escape_and_back_undo_a_search(visit, fleet):
    app = visit(fleet, view="profile", select=API)
    everything, box = app.top(), app.page.get_by_label("Search functions")
    for search in ("parse", "render"):
        assert list(app.fill("Search functions", search).press("Enter").top()) == [search]
    assert list(app.back().top()) == ["parse"]
    expect(box).to_have_value("parse")
    box.focus()
    assert app.press("Escape").top() == everything
    assert "search" not in app.state


def test_escape_gives_up_a_selector_and_a_click_after_one_counts(visit, fleet):
    app = visit(fleet, view="profile", select=API)
    app.fill("Selector", '{service_name="wor').press("Escape", "Escape")
    assert app.state["select"] == API
    expect(app.page.get_by_label("Selector", exact=True)).to_have_value(API)

    app.fill("Selector", '{service.version="2"}')
    app.page.get_by_role("link", name="Heat map").click(delay=50)
    assert app.settle().state == {"view": "heatmap", "select": '{service.version="2"}'}


def test_a_search_and_a_function_stay_with_their_service(visit, fleet):
    chosen = {"view": "profile", "search": "parse", "function": "parse"}
    app = visit(fleet, select=API, **chosen)
    assert app.fill("Selector", "service_name=api, thread.name=gc").press("Enter").state["search"]
    app.fill("Selector", "service_name=worker").press("Enter")
    assert app.state == {"view": "profile", "select": "service_name=worker"}
    app.open(**chosen).click("Services", "link").click("worker", "link")
    assert app.state == {"view": "profile", "select": '{service_name="worker"}'}


def test_the_keyboard_keeps_its_place_after_enter(visit, fleet):
    app = visit(fleet)
    for role, name, place in [
        ("link", "parse", "main"),
        ("link", "serve", ".callers"),
        ("button", "Focus", ".callers header"),
        ("button", "Close the function", ".side"),
        ("button", "Remove the focus filter", "main"),
        ("link", "Compare", "nav"),
    ]:
        app.page.get_by_role(role, name=name, exact=True).focus()
        app.press("Enter")
        expect(app.page.locator(f"{place}:focus-within")).to_have_count(1)


def test_menus_open_on_the_screen(visit, fleet):
    app = visit(fleet)
    for view, opener in [("profile", "All time"), ("compare", "All time"), ("compare", "Export")]:
        app.open(view=view, hide="x")
        for width in [500, *WIDTHS]:
            app.resize(width).page.get_by_role("button", name=opener).first.click()
            menu = app.page.locator(":popover-open")
            expect(menu).to_be_in_viewport(ratio=1)
            assert menu.evaluate("menu => menu.scrollWidth <= menu.clientWidth"), (opener, width)
            app.press("Escape")


def test_a_service_that_is_profiled_now_and_then_shows_both_rates(visit, serve, db):
    steady = [cpu_profile({"a": 500}, "steady", time=NOON + n * 10 * SECOND) for n in range(6)]
    db.load([*steady, cpu_profile({"b": 1000}, "brief")])
    app = visit(serve())
    cells = app.page.locator(".services tr", has_text="brief").locator(".number")
    expect(cells).to_contain_text(["0.167 cores", "1 core", "10.0 s"])


@pytest.mark.parametrize("width", WIDTHS)
def test_nothing_is_squeezed_out_of_sight(visit, fleet, width):
    app = visit(fleet).resize(width)
    expect(app.page.get_by_role("link", name="Status")).to_be_in_viewport(ratio=1)
    assert app.page.locator(".services").evaluate("list => list.scrollHeight <= list.clientHeight")

    app.click("Status", "link")
    assert app.page.locator(".snippet pre").first.bounding_box()["width"] >= 200

    app.click("SQL", "link").click("Folded stacks")
    expect(app.page.get_by_label("SQL", exact=True)).to_be_in_viewport(ratio=0.9)
    expect(app.page.locator(".result")).to_be_in_viewport()


def test_the_services_are_not_drawn_again_under_a_click(visit, fleet):
    app = visit(fleet, view="status")
    with app.holding("top"):
        app.page.get_by_role("link", name="Services").click()
        expect(app.page.locator(".history .summary b")).to_be_visible()
        expect(app.page.locator(".services")).to_have_attribute("aria-busy", "true")
        expect(app.page.locator(".services table")).to_have_count(0)
    assert app.click("api", "link").state["select"] == API
