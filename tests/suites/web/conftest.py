"""A browser, and a server with a small fleet whose numbers SQL can give."""

import functools
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from support.fleet import small_fleet
from support.product import PATIENCE, Database, Server
from page import App

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    # Callers of a name other than localhost need tokens. No other name resolves.
    "--host-resolver-rules=MAP profstore.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
FIREFOX_PREFERENCES = {"network.dns.localDomains": "profstore.test", "network.dns.disabled": True}

expect.set_options(timeout=PATIENCE * 500)


@pytest.fixture(scope="session")
def launch():
    """Starts each browser once, when a test first needs it."""
    with sync_playwright() as playwright, ExitStack() as started:

        @functools.cache
        def start(name):
            if name == "chromium":
                path = shutil.which("chromium")
                browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
            else:  # Firefox as Mozilla ships it, over WebDriver BiDi
                browser = playwright.firefox.launch(
                    channel="moz-firefox",
                    executable_path=shutil.which("firefox-esr"),
                    firefox_user_prefs=FIREFOX_PREFERENCES,
                )
            started.callback(browser.close)
            return browser

        yield start


@pytest.fixture
def browser(launch, request):
    return launch(getattr(request, "param", "chromium"))


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """Tests only read it."""
    db = Database(tmp_path_factory.mktemp("fleet") / "profstore.db").load(small_fleet())
    with Server(db) as server:
        yield server


@pytest.fixture
def visit(browser):
    """`visit(server, **state)` opens the page. No script may fail, no policy may be broken, and
    nothing may be asked of another host."""
    apps = []

    def open_page(server, *, options=None, **state):
        settings = {
            "viewport": {"width": 1400, "height": 900},
            "timezone_id": "UTC",
        }
        if browser.browser_type.name == "chromium":
            clipboard = ["clipboard-read", "clipboard-write"]
            settings |= {"reduced_motion": "reduce", "permissions": clipboard}
        else:  # it cannot emulate these
            media = "color_scheme", "reduced_motion", "forced_colors", "contrast"
            settings |= dict.fromkeys(media, "null")
        apps.append(App(browser.new_context(**settings | (options or {})).new_page(), server))
        return apps[-1].open(**state)

    yield open_page
    for app in apps:
        app.page.context.close()
    for app in apps:
        assert app.faults == []
