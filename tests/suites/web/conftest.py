"""A browser, and a server with a small fleet whose numbers SQL can give."""

import shutil
import subprocess
from types import SimpleNamespace

import pytest
from page import App
from playwright.sync_api import expect, sync_playwright

from support.fleet import small_fleet
from support.product import PATIENCE, Database, Server

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    # Callers of a name other than localhost need tokens. No other name resolves.
    "--host-resolver-rules=MAP profstore.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=PATIENCE * 500)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """Tests only read it."""
    db = Database(tmp_path_factory.mktemp("fleet") / "profstore.db").load(small_fleet())
    with Server(db) as server:
        yield server


@pytest.fixture
def guarded(serve, db, tmp_path):
    """The small fleet behind TLS. Callers of a name other than localhost need tokens, each of which
    is its kind eight times over."""
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=profstore.test"
    )
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.pem"
    subprocess.run(f"openssl {request} {files}".split(), cwd=tmp_path, check=True)
    db.load(small_fleet())
    tls = "--tls-cert", tmp_path / "tls.pem", "--tls-key", tmp_path / "tls.key"
    tokens = {f"PROFSTORE_{kind}_TOKEN": kind * 8 for kind in ("SEND", "READ", "ADMIN")}
    server = serve("--allow-host", "profstore.test", *tls, env=tokens)
    assert server.url.startswith("https://")
    return SimpleNamespace(url=server.url.replace("127.0.0.1", "profstore.test"), db=db)


@pytest.fixture
def visit(browser):
    """`visit(server, **state)` opens the page. No script may fail, no policy may be broken, and
    nothing may be asked of another host."""
    apps = []

    def open_page(server, *, options=None, **state):
        settings = {
            "viewport": {"width": 1400, "height": 900},
            "timezone_id": "UTC",
            "reduced_motion": "reduce",
            "permissions": ["clipboard-read", "clipboard-write"],
        }
        apps.append(App(browser.new_context(**settings | (options or {})).new_page(), server))
        return apps[-1].open(**state)

    yield open_page
    for app in apps:
        app.page.context.close()
    for app in apps:
        assert app.faults == []
