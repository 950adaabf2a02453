"""Stand-ins for programs that serve /debug/pprof, which can also misbehave."""

import gzip
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from support import pprof

LOCKS = ["contentions/count", "delay/nanoseconds"]
TYPES = {
    "profile": ["samples/count", "cpu/nanoseconds"],
    "heap": [
        *("alloc_objects/count", "alloc_space/bytes"),
        *("inuse_objects/count", "inuse_space/bytes"),
    ],
    "goroutine": ["goroutine/count"],
    "mutex": LOCKS,
    "block": LOCKS,
}
PERIODS = {"profile": "cpu/nanoseconds", "heap": "space/bytes", "goroutine": "goroutine/count"}


def go_profile(name, values, seconds=0):
    """As Go writes it, with one sample in the function main.NAME, or none without `values`."""

    def value_type(text):
        return dict(zip(("type", "unit"), text.split("/"), strict=True))

    message = pprof.build(
        sample_type=list(map(value_type, TYPES[name])),
        sample=[{"location_id": [1], "value": values}] if values else [],
        location=[{"id": 1, "line": [{"function_id": 1}]}],
        function=[{"id": 1, "name": f"main.{name}"}],
        period_type=value_type(PERIODS.get(name, LOCKS[0])),
        period=10_000_000 if name == "profile" else 1,
        time_nanos=time.time_ns(),
        duration_nanos=seconds * 10**9,
    )
    return gzip.compress(message.SerializeToString())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        program, name = self.server, urlsplit(self.path).path.rsplit("/", 1)[1]
        program.requests.append((self.path, self.headers))
        program.counts[name] += 1
        with suppress(ConnectionError):
            program.answer(self, name, program.counts[name])

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def as_go(handler, name, count):
    """It has run for long, so its counters are high. Each dump adds 10 to them, or 100 bytes."""
    values = {
        "profile": [3, 30_000_000],
        "heap": [10**6 + 10 * count, 10**9 + 100 * count, 2, 2048],
        "goroutine": [7],
        "mutex": [10**6 + 10 * count, 10**12 + 10 * count],
        "block": [10 * (count - 1)] * 2 if count > 1 else [],
    }[name]
    handler.reply(200, go_profile(name, values, seconds=name == "profile"))


class Program(ThreadingHTTPServer):
    """Calls `answer(handler, name, count)` for each request. For a `with` block."""

    def __init__(self, answer=as_go, address=("127.0.0.1", 0), tls=None):
        super().__init__(address, Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer, self.requests, self.counts = answer, [], Counter()
        self.closing = threading.Event()
        self.address = "{}:{}".format(*self.server_address)
        self.url = f"http{'s' if tls else ''}://{self.address}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_):
        pass  # a client that hangs up

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
