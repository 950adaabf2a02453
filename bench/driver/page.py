"""How long the web page takes to show its first flame graph, in a real browser."""

import shutil
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import Browser, Error, sync_playwright

from driver.bench import Bench
from driver.day import await_summaries, kept_store
from driver.process import REPEATS, Failure
from driver.product import Server
from driver.report import Quantity

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
TARGET = 250  # milliseconds
WINDOW_SECONDS = 1  # in which Chromium finishes opening a window

# Each gives the milliseconds since navigation began, once what it waits for is there.
DRAWN = """() => {
    const canvas = document.querySelector(".flame canvas");
    return canvas?.width && canvas.getContext("2d").getImageData(canvas.width / 2, 5, 1, 1).data[3]
        && performance.now();
}"""
LISTED = """() => document.querySelector(".services td") && document.querySelector(".hottest td")
    && performance.now()"""
LOADED = """() => document.readyState === "complete" && performance.now()"""


@contextmanager
def _chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


def _visit(browser: Browser, url: str, condition: str = DRAWN, pause: float = 0) -> float:
    """In a new window, with an empty cache. Without a pause, the window's own start competes."""
    with browser.new_page() as tab:
        time.sleep(pause)
        try:
            tab.goto(url, wait_until="commit")
            return float(tab.wait_for_function(condition).json_value())
        except Error as error:
            problems = tab.locator(".problem").all_inner_texts()
            raise Failure(f"{url} was not shown: {problems or error}") from error


def _profile_url(server: Server, select: str, start: int) -> str:
    state = {"view": "profile", "select": select, "from": start}
    return f"http://{server.http}/?{urlencode(state)}"


def _median(times: Iterator[float]) -> Quantity:
    return Quantity(statistics.median(times), "ms")


def page(bench: Bench) -> None:
    """From opening the web page to its first flame graph, in Chromium with an empty cache"""
    workload, report = bench.workloads[0], bench.report
    store = bench.store(workload)
    report.heading(f"The web page on `{workload.name}`, until its flame graph is drawn")
    with Server(store) as server, _chromium() as browser:
        for name, select in (("one service", store.selector), ("all services", "{}")):
            urls = (_profile_url(server, select, start) for start in store.seconds)
            first = Quantity(_visit(browser, next(urls)), "ms")
            report.measure(f"{name}, the server's first answer", first)
            for window, pause in (("new", 0), ("open", WINDOW_SECONDS)):
                times = (_visit(browser, next(urls), pause=pause) for _ in range(REPEATS))
                report.measure(f"{name}, warm, {window} window", _median(times), TARGET)
        logo = f"http://{server.http}/assets/logo.svg"
        for window, pause in (("new", 0), ("open", WINDOW_SECONDS)):
            times = (_visit(browser, logo, LOADED, pause) for _ in range(REPEATS))
            report.measure(f"for comparison, an icon alone, {window} window", _median(times))


def page_day(bench: Bench) -> None:
    """The web page's first views of `day`, each from a server that has just started"""
    store = kept_store(bench)
    with Server(store) as server:
        await_summaries(server)
    bench.report.heading("The web page on `day`, from a server that has just started")
    whole = urlencode({"from": store.seconds.start})
    with _chromium() as browser:
        for name, query, condition in (
            ("a first visit: services and hottest functions", "", LISTED),
            ("a first visit to the flame graph", "view=profile", DRAWN),
            ("services and hottest functions, the whole day", whole, LISTED),
            ("flame graph, the whole day", f"view=profile&{whole}", DRAWN),
            ("comparison of its halves", f"view=compare&{whole}", DRAWN),
        ):
            with Server(store) as server:
                took = _visit(browser, f"http://{server.http}/?{query}", condition, WINDOW_SECONDS)
            bench.report.measure(name, Quantity(took, "ms"))
