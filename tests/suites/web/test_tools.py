"""The status, the first steps and the demo."""

import re
import signal
import subprocess
from types import SimpleNamespace

import yaml
from page import cpu_by_sql
from playwright.sync_api import expect

from support.fleet import BUILD_ID, MARKUP
from support.model import cpu_profile
from support.product import BINARY, PATIENCE, ROOT, Database, environment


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


def test_an_empty_store_has_the_manuals_recipes_for_its_own_address(visit, server):
    app = visit(server)
    manual = (ROOT / "docs/get-profiles-in.md").read_text()
    expect(app.page.locator("summary")).to_have_text(re.findall(r"^## (.+)", manual, re.MULTILINE))
    blocks = re.findall(r"```\w*\n(.*?)\n```", manual, re.DOTALL)
    expected = [block.replace("http://localhost:4318", server.url) for block in blocks]
    assert app.page.locator(".recipes pre").all_text_contents() == expected
    app.page.get_by_text("Node.js", exact=True).click()
    expect(app.page.get_by_text("node --cpu-prof")).to_be_visible()


def test_a_failing_scrape_target_shows(visit, serve, tmp_path):
    bare = serve(db=Database(tmp_path / "other.db"))  # which has no /debug/pprof
    app = visit(serve("--scrape", f"shop={bare.url}", "--scrape-interval", "1s"), view="status")
    card = app.page.get_by_role("region", name="Scrape targets")
    expect(card).to_contain_text("1 target, 1 down")
    expect(card.locator("tbody")).to_contain_text(re.compile("shop.*never.*404"))


def test_the_status_lists_binaries_without_symbols(visit, fleet):
    app = visit(fleet, view="status", select='{service_name="api"}')
    card = app.page.get_by_role("region", name="Binaries without symbols")
    expect(card).to_contain_text('CPU time · {service_name="api"} · All time')
    app.click("Look at everything", "link")
    share = cpu_by_sql(app.db, "leaf LIKE 'libzip%'") / cpu_by_sql(app.db)
    row = card.locator("tbody tr")
    for text in ("libzip.so", BUILD_ID, f"{share:.1%}", "profstore symbols add"):
        expect(row).to_contain_text(text)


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
            assert app.open(from_="-30d", to="-14d").total() > 0
            app.open(from_="-1h").click("checkout", "link").click("Compare", "link")
            expect(app.page.locator(".top .more").first).to_be_visible()
        finally:
            demo.send_signal(signal.SIGTERM)
        assert demo.wait(PATIENCE) == 0
    assert list(tmp_path.iterdir()) == []
