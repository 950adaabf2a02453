"""ClickHouse, filled by the Collector's own exporter: the measure of disk and of query time.

The engine is the embedded one (`chdb`), which has no port. So the exporter talks to a relay that
runs its statements and spools its inserts. These are then loaded in a few large batches and merged
into one part, which is ClickHouse at its best.
"""

import json
import struct
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from driver.collector import Collector
from driver.process import Failure
from driver.workload import Workload

BATCHES = 20
TABLE = "otel_profiles"

# A sample without values counts its timestamps.
_VALUE = "if(empty(Values), toInt64(length(TimestampsUnixNano)), arraySum(Values))"


def top_query(condition: str) -> str:
    """Self and total by function. Summing by the stack's hash first is the fastest way found."""
    return f"""
        WITH by_stack AS (SELECT any(FunctionNames) AS frames, sum({_VALUE}) AS value
                          FROM {TABLE} WHERE {condition} GROUP BY StackHash)
        SELECT function, sum(value * (function = leaf)) AS self, sum(value) AS total
        FROM (SELECT frames[1] AS leaf, arrayJoin(arrayDistinct(frames)) AS function, value
              FROM by_stack)
        GROUP BY function ORDER BY self DESC LIMIT 50"""


def stacks_query(condition: str) -> str:
    """The sums by stack, from which a client has yet to build the flame graph."""
    return f"""SELECT any(FunctionNames), sum({_VALUE}) FROM {TABLE} WHERE {condition}
               GROUP BY StackHash"""


def timeline_query(condition: str, step_seconds: int) -> str:
    return f"""SELECT ServiceName, intDiv(toUnixTimestamp(Timestamp), {step_seconds}) AS step,
               sum({_VALUE}) FROM {TABLE} WHERE {condition} GROUP BY ServiceName, step"""


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _string(text: str) -> bytes:
    return _varint(len(text.encode())) + text.encode()


def _native_reply(table: bytes) -> bytes:
    """From JSONCompact to the Native format as a server sends it, which chdb cannot write."""
    parsed = json.loads(table)
    rows = parsed["data"]
    block_info = struct.pack("<B?BiB", 1, False, 2, -1, 0)
    reply = bytearray(block_info + _varint(len(parsed["meta"])) + _varint(len(rows)))
    for index, column in enumerate(parsed["meta"]):
        reply += _string(column["name"]) + _string(column["type"]) + b"\0"
        for row in rows:
            value = row[index]
            reply += struct.pack("<I", value) if column["type"] == "UInt32" else _string(value)
    return bytes(reply)


class _Relay(ThreadingHTTPServer):
    def __init__(self, ask: Callable[[str, str], bytes], spool: Path) -> None:
        super().__init__(("127.0.0.1", 0), _RelayHandler)
        self.ask = ask
        self.spool = spool
        self.lock = threading.Lock()
        self.insert_statement = ""
        self.blocks: list[Path] = []

    def answer(self, statement: str, data: bytes) -> bytes:
        verb = statement.split()[0].upper()
        with self.lock:
            if verb == "INSERT":
                self.insert_statement = statement.rpartition("FORMAT")[0]
                self.blocks.append(self.spool / f"insert-{len(self.blocks)}")
                self.blocks[-1].write_bytes(data)
                return b""
            table = self.ask(statement, "JSONCompact")
            return _native_reply(table) if verb in ("SELECT", "DESCRIBE") else b""


class _RelayHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _Relay

    def _read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"]))
        body = bytearray()
        while True:
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size)
            self.rfile.readline()
            if not size:
                return bytes(body)

    def do_POST(self) -> None:
        body = self._read_body()
        statement = parse_qs(urlsplit(self.path).query).get("query")
        reply = self.server.answer(statement[0] if statement else body.decode(), body)
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


class ClickHouse:
    """Holds one workload. Only one may be open at a time."""

    def __init__(self, folder: Path) -> None:
        from chdb.session import Session  # large, and most sections do without it

        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._session = Session(str(folder / "data"))

    def close(self) -> None:
        self._session.close()

    def ask(self, query: str, form: str = "TabSeparated") -> bytes:
        return bytes(self._session.query(query, form).bytes())

    def load(self, collector: Path, workload: Workload) -> float:
        """Returns the CPU seconds of the Collector and of the inserts, without the last merge."""
        with _Relay(self.ask, self._folder) as relay:
            threading.Thread(target=relay.serve_forever, daemon=True).start()
            exporter = {
                "endpoint": f"http://127.0.0.1:{relay.server_port}",
                "compress": "none",
                "timeout": "2m",
                "sending_queue": {"enabled": False},
            }
            try:
                with Collector(collector, {"clickhouse": exporter}) as receiver:
                    spent = workload.send(receiver).server_cpu_seconds
            finally:
                relay.shutdown()

        batch = self._folder / "batch"
        size = -(-len(relay.blocks) // BATCHES)
        for first in range(0, len(relay.blocks), size):
            with batch.open("wb") as file:
                for block in relay.blocks[first : first + size]:
                    file.write(block.read_bytes())
                    block.unlink()
            began = time.process_time()
            self.ask(f"{relay.insert_statement} FROM INFILE '{batch}' FORMAT Native")
            spent += time.process_time() - began
        batch.unlink()
        self.ask(f"OPTIMIZE TABLE {TABLE} FINAL")
        return spent

    def expect_samples(self, count: int) -> None:
        found = int(self.ask(f"SELECT count() FROM {TABLE}"))
        if found != count:
            raise Failure(f"ClickHouse holds {found} samples and profstore {count}")

    def answer(self, query: str) -> None:
        if not self.ask(query):
            raise Failure(f"ClickHouse found nothing: {query}")

    def total(self, condition: str) -> int:
        return int(self.ask(f"SELECT sum({_VALUE}) FROM {TABLE} WHERE {condition}"))

    def disk_bytes(self) -> int:
        parts = f"system.parts WHERE table = '{TABLE}' AND active"
        return int(self.ask(f"SELECT sum(bytes_on_disk) FROM {parts}"))
