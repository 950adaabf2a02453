"""The page as a user handles it."""

import re
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from playwright.sync_api import expect

from support.model import NOON
from support.product import PATIENCE

WIDTHS = [390, 700, 960, 1440]
ROW = 20  # pixels, of a frame in the flame graph
BUSY = '[aria-busy="true"], .toast.busy'
READ_ROWS = """rows => rows.map(row => [
  row.querySelector('.function').title.split('\\n')[0],
  ...[...row.querySelectorAll('[data-value]')].map(cell => Number(cell.dataset.value))])"""


class App:
    def __init__(self, page, server):
        self.page, self.server, self.db = page, server, server.db
        self.url = server.url.rstrip("/") + "/"
        self.faults, self.requests = [], []
        page.set_default_timeout(PATIENCE * 500)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", self._log)
        page.on("request", self._request)

    def _log(self, message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def _request(self, request):
        self.requests.append(request)
        if not request.url.removeprefix("blob:").startswith(self.url):
            self.faults.append(f"asked for {request.url}")

    def open(self, settles=True, **state):
        """`from_` stands for `from`. A page that asks for a token does not settle."""
        query = urlencode({key.rstrip("_"): value for key, value in state.items()})
        self.page.goto(f"{self.url}?{query}" if query else self.url)
        return self.settle() if settles else self

    def settle(self):
        """Waits until nothing is loading or waiting to be drawn."""
        expect(self.page.locator("main > *").first).to_be_attached()
        expect(self.page.locator(BUSY)).to_have_count(0)
        return self

    @property
    def state(self):
        url = urlsplit(self.page.evaluate("location.href"))
        return dict(parse_qsl(url.query or url.fragment))

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).click()
        return self.settle()

    def choose(self, label, option):
        self.page.get_by_role("combobox", name=label, exact=True).select_option(label=option)
        return self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        return self.settle()

    def back(self):
        self.page.go_back()
        return self.settle()

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def rows(self, table):
        """The name in each row, with the exact values behind its rounded numbers."""
        self.settle()
        rows = self.page.locator(f"{table} tbody tr").evaluate_all(READ_ROWS)
        return [tuple(row) for row in rows]

    def top(self):
        return {name: tuple(values) for name, *values in self.rows(".top")}

    def total(self):
        self.settle()
        return int(self.page.locator(".summary b").get_attribute("data-value"))

    def drag(self, plot, start, end):
        """Each point is a share of the plot's width and of its height, from the bottom left."""
        box = plot.bounding_box()
        for (x, y), act in ((start, self.page.mouse.down), (end, self.page.mouse.up)):
            self.page.mouse.move(box["x"] + x * box["width"], box["y"] + (1 - y) * box["height"])
            act()
        return self.settle()

    def hover_frame(self, depth, x):
        """Points at the flame graph, at a share of its width, and gives the tooltip's words."""
        self.settle()
        canvas = self.page.locator(".flame canvas")
        top = self.page.locator(".flame").evaluate("flame => flame.scrollTop")
        box = canvas.bounding_box()
        self.page.mouse.move(box["x"] + x * box["width"], box["y"] + (depth + 0.5) * ROW - top)
        tooltip = self.page.get_by_role("tooltip")
        return " ".join(tooltip.inner_text().split()) if tooltip.is_visible() else None

    def click_frame(self, depth, x):
        self.hover_frame(depth, x)
        self.page.mouse.down()
        self.page.mouse.up()
        return self.settle()

    def frame_colour(self, depth, x):
        """What is really drawn, above the frame's label."""
        self.settle()
        return self.page.locator(".flame canvas").evaluate(
            "(canvas, [x, y]) => [...canvas.getContext('2d')"
            ".getImageData(x * canvas.width, y, 1, 1).data]",
            [x, depth * ROW + 2],
        )

    def save(self, name):
        """The name and the bytes of the file that a button gives."""
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=name, exact=True).click()
        return download.value.suggested_filename, Path(download.value.path()).read_bytes()

    def download(self, name):
        return self.save(name)[1]

    def fill(self, label, text):
        self.page.get_by_label(label, exact=True).fill(text)
        return self

    def resize(self, width):
        self.page.set_viewport_size({"width": width, "height": 800})
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return self.settle()

    def asked(self, route):
        """How many requests have gone to a route of the API."""
        return sum(urlsplit(each.url).path == f"/api/v1/{route}" for each in self.requests)

    @contextmanager
    def holding(self, route):
        """Keeps the requests to a route from the server until the block ends."""
        held = []
        pattern = re.compile(rf"/api/v1/{route}(\?|$)")
        self.page.route(pattern, lambda request: held.append(request))
        yield held
        for request in held:
            request.fallback()
        self.page.unroute(pattern)

    def drop(self, name, data):
        """The file was written at noon."""
        transfer = self.page.evaluate_handle(
            """([name, bytes, lastModified]) => {
                 const transfer = new DataTransfer();
                 transfer.items.add(new File([new Uint8Array(bytes)], name, {lastModified}));
                 return transfer; }""",
            [name, list(data), NOON // 10**6],
        )
        self.page.dispatch_event("main", "drop", {"dataTransfer": transfer})

    def clipboard(self):
        expect(self.page.locator(".toast.done").last).to_contain_text("Copied")
        return self.page.evaluate("navigator.clipboard.readText()")


def top_by_sql(db, where="1", *parameters):
    """Self and total CPU time by function, from the plain views."""
    stacks = db.rows(
        "SELECT folded, sum(value_ns) FROM events JOIN stacks USING (stack_id) "
        f"WHERE kind = 'cpu' AND {where} GROUP BY 1",
        *parameters,
    )
    top = {}
    for folded, value in stacks:
        names = folded.split(";")
        for name in set(names):
            own, total = top.get(name, (0, 0))
            top[name] = (own + value * (name == names[-1]), total + value)
    assert top
    return top


def cpu_by_sql(db, where="1", *parameters):
    return sum(own for own, _ in top_by_sql(db, where, *parameters).values())
