"""The main flows on a server that wants tokens and TLS."""

import re
import shutil
import subprocess

import pytest
from page import top_by_sql
from playwright.sync_api import expect

from support.fleet import TRACE, small_fleet
from support.model import NOON, SECOND
from support.product import environment

OF_API = "service_name = 'api'"


def sign_in(app, label, token):
    app.fill(label, token).page.keyboard.press("Enter")
    return app.page.get_by_role("dialog")


def test_the_main_flows(visit, guarded):
    app = visit(guarded, options={"ignore_https_errors": True}, settles=False)
    label = "Read or admin token"
    expect(sign_in(app, label, "wrong")).to_contain_text("does not know this token")
    expect(sign_in(app, label, "SEND" * 8)).to_contain_text("can only send")
    sign_in(app, label, " " + "READ" * 8)

    assert app.click("api", "link").top() == top_by_sql(app.db, OF_API)
    assert app.hover_frame(3, 0.01).startswith("parse")
    assert app.click_frame(2, 0.99).text(".place b") == "collect"
    assert app.rows('[aria-label="Callers"]')[0][0] == "main"
    app.back().fill("Search functions", "rend").press("Enter")
    assert list(app.top()) == ["render"]
    assert app.press("Escape").click("Export").download("Folded stacks").startswith(b"main;")
    app.click("All time")
    expect(app.page.locator(":popover-open")).to_be_in_viewport(ratio=1)
    app.press("Escape").click("Compare with the previous version")
    assert app.rows(".top")[0][0] == "compile"

    app.fill("Trace, span or profile id", TRACE.hex()).press("Enter")
    assert app.top() == top_by_sql(app.db, "trace_id = ?", TRACE.hex())
    app.open(view="heatmap", to="2026-01-01T12:00:10Z")
    app.drag(app.page.locator(".heatmap .plot"), (0.01, 0.01), (0.01, 0.99))
    assert app.top() == top_by_sql(app.db, "event_time_unix_nano < ?", NOON + 2 * SECOND)
    app.click("SQL", "link").fill("SQL", "SELECT 1767268800000000001").press("Control+Enter")
    expect(app.page.locator(".result td")).to_have_text("1767268800000000001")

    app.drop("a.folded", b"dropped 1\n")
    expect(sign_in(app, "Admin token", "READ" * 8)).to_contain_text("can only read")
    sign_in(app, "Admin token", "ADMIN" * 8)
    expect(app.page.locator(".top")).to_contain_text("dropped")
    app.click("Undo import")
    assert app.db.count("profiles") == len(small_fleet())

    assert not any(re.search("READ|ADMIN", request.url) for request in app.requests)
    app.page.get_by_role("button", name="Sign out").click()
    expect(app.page.get_by_role("dialog", name="Sign in")).to_be_visible()


@pytest.mark.skipif(not shutil.which("go"), reason="Go is absent")
def test_the_copied_command_takes_a_token_from_the_environment(visit, guarded, tmp_path):
    app = visit(guarded, options={"ignore_https_errors": True}, settles=False, view="profile")
    sign_in(app, "Read or admin token", "READ" * 8)
    command = app.settle().click("Export").click("Copy the go tool pprof command").clipboard()
    assert "READ" not in command
    command = command.replace("-http=:", "-top").replace("profstore.test", "127.0.0.1")

    def run(token):
        settings = {"PPROF_TMPDIR": tmp_path, "SSL_CERT_FILE": tmp_path / "tls.pem"}
        settings = environment(settings | {"PROFSTORE_TOKEN": token})
        return subprocess.run(["sh", "-c", command], env=settings, capture_output=True, text=True)

    assert "parse" in run("READ" * 8).stdout
    assert "set it to the read token" in run("").stderr
