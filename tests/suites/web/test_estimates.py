"""Estimates, their margin, the exact answer, and history."""

import re

import pytest
from playwright.sync_api import expect

from support.model import NOON
from support.summaries import expired, generate, summarized


@pytest.fixture
def busy(db):
    db.run("import", "-", stdin=generate(NOON, 120, events=200))
    return db


def test_an_estimate_has_its_margin_a_finer_zoom_and_an_exact_answer_that_stops(visit, serve, busy):
    server = serve()
    summarized(server)
    app = visit(server, view="status")
    # A store that is slow enough to be estimated would take a minute to fill.
    app.page.route(
        re.compile("estimate=true"),
        lambda route: route.continue_(url=route.request.url.replace("=true", "=always")),
    )
    note = app.click("Profile", "link").page.locator(".workspace .precision")
    margin = server.get("/api/v1/tree?estimate=always&nodes=15000").json()["margin"]
    assert float(re.search(r"±([\d.]+)", note.inner_text())[1]) == pytest.approx(margin, rel=0.05)

    app.click_frame(1, 0.97)
    assert "root=" in [each.url for each in app.requests if "/tree?" in each.url][-1]
    with app.holding("tree"):
        app.page.get_by_role("button", name="Get the exact answer").click()
        expect(note).to_contain_text(re.compile(r"Reading every sample: [1-9]\d* s"))
        app.page.get_by_role("button", name="Stop").click()
    expect(note).to_contain_text("Estimated")

    exact = server.get("/api/v1/top?limit=10").json()["rows"]
    top = app.click("Get the exact answer").top()
    assert all(top[row["function"]] == (row["self"], row["total"]) for row in exact)
    expect(note).to_be_hidden()
    assert "exact" not in app.fill("Selector", "host.name=host-0").press("Enter").state


def test_a_store_with_only_history_shows_it(visit, serve, busy):
    total = busy.value("SELECT sum(total_ns) FROM profiles")
    server = serve("--retention", "1s", "--history", "36500d")
    expired(server)
    app = visit(server)
    assert app.total() == total
    expect(app.page.locator(".services")).to_contain_text("uses history")
    assert "History since" in app.click("Status", "link").text(".tiles")
