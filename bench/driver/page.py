"""How long the web page takes to show its first flame graph, in a real browser."""

import shutil
import statistics
from urllib.parse import urlencode

from playwright.sync_api import Error, sync_playwright

from driver.bench import Bench
from driver.process import REPEATS, Failure
from driver.product import Server
from driver.report import Quantity

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

# The milliseconds since navigation began, once the root's box is on the canvas.
DRAWN = """() => {
    const canvas = document.querySelector(".flame canvas");
    return canvas?.width && canvas.getContext("2d").getImageData(canvas.width / 2, 5, 1, 1).data[3]
        && performance.now();
}"""


def page(bench: Bench) -> None:
    """From opening the web page to its first flame graph, in Chromium with an empty cache"""
    workload = bench.workloads[0]
    store = bench.store(workload)
    bench.report.heading(f"The web page on `{workload.name}`, until its flame graph is drawn")
    with Server(store) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)

        def visit(select: str, repeat: int) -> float:
            state = {"view": "profile", "select": select, "from": store.seconds.start + repeat}
            with browser.new_page() as tab:
                try:
                    tab.goto(f"http://{server.http}/?{urlencode(state)}", wait_until="commit")
                    return float(tab.wait_for_function(DRAWN).json_value())
                except Error as error:
                    raise Failure(f"the page drew no flame graph: {error}") from error

        for name, select in (("one service", store.selector), ("all services", "{}")):
            first, *later = (visit(select, repeat) for repeat in range(1 + REPEATS))
            bench.report.measure(f"{name}, the server's first answer", Quantity(first, "ms"))
            bench.report.measure(f"{name}, warm", Quantity(statistics.median(later), "ms"))
