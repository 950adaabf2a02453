"""Outages, and slow answers that come after the user has moved on."""

from page import top_by_sql
from playwright.sync_api import expect

from support.fleet import TRACE
from support.model import cpu_profile


def restart(serve, server):
    return serve("--http", server.url.removeprefix("http://"))


def test_the_status_follows_the_server_and_shows_an_outage(visit, serve, server):
    app = visit(server, view="status")
    profiles = app.page.locator(".tiles b").first
    server.store([cpu_profile()])
    expect(profiles).to_have_text("1")
    server.stop()
    expect(app.page.get_by_role("alert")).to_contain_text("The server cannot be reached")
    restart(serve, server).store([cpu_profile(service="other")])
    expect(profiles).to_have_text("2")
    expect(app.page.get_by_role("alert")).to_have_count(0)


def test_the_welcome_and_then_every_part_recover_by_themselves(visit, serve, server):
    app = visit(server)
    server.stop()
    expect(app.page.get_by_role("alert")).to_be_visible()
    server = restart(serve, server)
    server.store([cpu_profile(), cpu_profile(sample_type=("alloc_space", "bytes"))])
    link = app.page.get_by_role("link", name="api")
    expect(link).to_be_visible()

    app.settle()
    server.stop()
    link.click()
    expect(app.page.locator(".flame-panel")).to_contain_text("Waiting for the server")
    expect(app.page.get_by_role("button", name="Try again")).to_have_count(1)
    restart(serve, server)
    expect(app.page.locator(".problem, .outage p")).to_have_count(0)
    assert app.top() == top_by_sql(app.db)
    types = app.page.get_by_role("combobox", name="Type").get_by_role("option")
    assert set(types.all_inner_texts()) >= {"CPU time", "Allocations"}


def test_one_try_again_serves_every_part(visit, fleet):
    app = visit(fleet)
    app.page.route(
        lambda url: "/api/v1/" in url and "/status" not in url,
        lambda route: route.fulfill(status=500, json={"error": "the disk failed"}),
    )
    app.click("api", "link")
    expect(app.page.get_by_role("alert").first).to_contain_text("The disk failed")
    app.page.unroute_all()
    app.page.get_by_role("button", name="Try again").first.click()
    assert app.hover_frame(1, 0.5).startswith("main")
    expect(app.page.locator(".problem")).to_have_count(0)


def test_a_slow_look_up_is_dropped_when_the_user_moves_on(visit, fleet):
    app = visit(fleet)
    with app.holding("profiles"):
        app.fill("Trace, span or profile id", TRACE.hex()).page.keyboard.press("Enter")
        expect(app.page.locator(".toast.busy")).to_be_visible()
        app.click("SQL", "link")
    assert app.settle().state == {"view": "sql"}
