"""Findings and deploys in the demo's fleet, and the source of a function."""

import pytest
from playwright.sync_api import expect

from support.model import NOON, Line, Location, Profile, Sample
from support.summaries import generate


@pytest.fixture
def shop(serve, db):
    db.run("import", "-", stdin=generate(NOON, 90_000, shape="demo", events=150))
    return serve(env={"PROFSTORE_ADMIN_TOKEN": "A" * 32})


def test_the_page_opens_with_findings_that_lead_to_their_cause_and_can_be_dismissed(visit, shop):
    app = visit(shop, from_="2026-01-01T11:00:00Z", to="2026-01-01T12:00:00Z")
    items = app.page.locator(".findings li")
    regression = items.filter(has_text="validCouponCode")
    expect(regression).to_contain_text("1.4.2 → 1.5.0")
    expect(items.filter(has_text="leak")).to_contain_text("storefront")
    count = items.count()
    expect(app.page.get_by_role("img", name="Deploy of checkout: 1.4.2 → 1.5.0")).to_be_visible()

    regression.get_by_role("link").click()
    assert "(new)" in app.settle().text(".callers")
    expect(app.page.locator(".verdict .more")).to_be_visible()
    differences = app.page.locator(".difference").all_inner_texts()
    assert differences == ['service_version="1.4.2"', 'service_version="1.5.0"']

    app.back()
    regression.get_by_role("button", name="Dismiss").click()
    app.fill("Admin token", "A" * 32).page.keyboard.press("Enter")
    expect(items).to_have_count(count - 1)
    left = shop.get(f"/api/v1/findings?from=2025-12-25&to={NOON}").json()["rows"]
    assert len(left) == count - 1
    app.click("Show 1 dismissed", "link").click("Restore")
    expect(app.page.get_by_role("button", name="Dismiss")).to_have_count(count)


def test_the_source_has_each_lines_cost(visit, serve, db, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/main.go").write_text("func parse() {\n\tscan(a<b>c)\n\tcount++\n}\n")

    def at(name, line):
        return Location([Line(name, "/build/main.go", line)])

    samples = [Sample([at("scan", 9), at("parse", 2)], [5]), Sample([at("parse", 3)], [2])]
    origin = {"vcs.repository.url.full": "https://git.test/api", "vcs.ref.head.revision": "abc"}
    db.load([Profile(samples, {"service.name": "api"} | origin)])
    app = visit(serve("--source", tmp_path / "src"), view="profile", function="parse")
    lines = app.click("Source").page.locator(".source tbody tr")
    expect(lines.locator("code")).to_have_text(["func parse() {", "scan(a<b>c)", "count++", "}"])
    expect(lines.nth(1).locator(".cost")).to_contain_text(["50.0 ms"])
    expect(lines.nth(2).locator(".cost")).to_contain_text(["20.0 ms", "20.0 ms"])
    address = lines.nth(1).get_by_role("link").get_attribute("href")
    assert address.startswith("https://git.test/api/") and address.endswith("main.go#L2")
    assert app.click("Back to the flame graph").hover_frame(1, 0.5).startswith("parse")
