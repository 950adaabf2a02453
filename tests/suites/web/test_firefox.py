"""The main flows in Debian's Firefox, which Playwright cannot drive, with tokens and TLS."""

import shutil
import subprocess

import pytest
from marionette_driver import By, Wait
from marionette_driver.errors import NoSuchElementException
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette
from page import BUSY, READ_ROWS, ROW, top_by_sql

from support.fleet import TRACE
from support.model import NOON, SECOND
from support.product import PATIENCE, wait_until

PREFERENCES = """
user_pref("marionette.port", 0);
user_pref("network.dns.forceResolve", "127.0.0.1");
user_pref("browser.download.folderList", 2);
user_pref("browser.download.dir", "%s");
"""


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector, by=By.CSS_SELECTOR):
        wait = Wait(self.driver, PATIENCE, ignored_exceptions=NoSuchElementException)
        return wait.until(lambda driver: driver.find_element(by, selector), message=selector)

    def run(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def settle(self):
        self.find(f"body:has(main > *):not(:has({BUSY}))")
        return self

    def click(self, name):
        self.settle().find(f"//*[self::a or self::button][.//text()='{name}']", By.XPATH).click()
        return self

    def top(self):
        self.settle().find(".top tbody tr")
        rows = self.run(f"({READ_ROWS})([...document.querySelectorAll('.top tbody tr')])")
        return {name: tuple(values) for name, *values in rows}

    def mouse(self, selector, *points):
        """Presses at the first point and lets go at the last. Both are pixels from the top left."""
        box = self.settle().find(selector).rect
        (x, y), (end_x, end_y) = ((int(box["x"] + x), int(box["y"] + y)) for x, y in points)
        chain = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        chain.pointer_move(x, y).pointer_down().pointer_move(end_x, end_y).pointer_up().perform()
        return self.settle()


@pytest.fixture
def firefox(tmp_path):
    profile = tmp_path / "firefox"
    profile.mkdir()
    (profile / "user.js").write_text(PREFERENCES % (tmp_path / "downloads"))
    command = [shutil.which("firefox-esr"), "--headless", "--marionette", "--profile", profile]
    with subprocess.Popen(command, env={"HOME": tmp_path, "TZ": "UTC"}) as process:
        try:
            port = profile / "MarionetteActivePort"
            wait_until(lambda: port.exists() and port.read_text().strip(), "Firefox's start")
            driver = Marionette(port=int(port.read_text()))
            driver.start_session({"acceptInsecureCerts": True})
            driver.set_window_rect(width=1400, height=1000)
            yield Firefox(driver)
            driver.delete_session()
        finally:
            process.terminate()


def test_the_main_flows(firefox, guarded, tmp_path):
    db, back = guarded.db, firefox.driver.go_back
    firefox.driver.navigate(guarded.url)
    firefox.find("[type=password]").send_keys("ADMIN" * 8 + Keys.ENTER)
    assert firefox.click("api").top() == top_by_sql(db, "service_name = 'api'")

    frame = 5, 3.5 * ROW
    assert firefox.mouse(".flame canvas", frame, frame).find(".place b").text == "parse"
    assert firefox.find("[aria-label=Callers] .function").text == "serve"
    pixel = "document.querySelector('.flame canvas').getContext('2d').getImageData(200, 62, 1, 1)"
    assert firefox.run(f"{pixel}.data[3]") == 255
    back()
    firefox.find("#search").send_keys("rend" + Keys.ENTER)
    assert list(firefox.top()) == ["render"]
    firefox.find("#search").send_keys(Keys.ESCAPE)

    menu = firefox.click("Export").find(":popover-open").rect
    assert 0 < menu["x"] < menu["x"] + menu["width"] < 1400
    firefox.click("Folded stacks")
    saved = (tmp_path / "downloads").glob
    wait_until(lambda: any(b"main;" in file.read_bytes() for file in saved("api-cpu-*.folded")))
    assert next(iter(firefox.click("Compare with the previous version").top())) == "compile"

    firefox.find("#lookup").send_keys(TRACE.hex() + Keys.ENTER)
    assert firefox.top() == top_by_sql(db, "trace_id = ?", TRACE.hex())
    firefox.driver.navigate(f"{guarded.url}/?view=heatmap&to=2026-01-01T12:00:10Z")
    firefox.mouse(".heatmap .plot", (5, 198), (5, 2))
    assert firefox.top() == top_by_sql(db, "event_time_unix_nano < ?", NOON + 2 * SECOND)

    firefox.click("SQL").find("textarea").send_keys(f"SELECT {NOON + 1}")
    assert firefox.click("Run").find(".result td").text == str(NOON + 1)
    (tmp_path / "one.folded").write_text("chosen 3\n")
    firefox.find("[type=file]").send_keys(str(tmp_path / "one.folded"))
    firefox.find(".chip")
    assert firefox.top() == {"chosen": (3, 3)}
    firefox.click("Status").find("[aria-label='Senders'] tbody tr")
