"""The binary under test: its commands, its server and its database file.

Every run of it is checked for sanitizer reports. $PROFSTORE names the binary.
"""

import http.client
import json
import os
import re
import select
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import grpc

from support import otlp

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("PROFSTORE", ROOT / "build" / "profstore")).resolve()
PATIENCE = 60  # seconds after which a test counts as hung
OWN_CONNECTION = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]


def environment(extra=None):
    """The caller's own profstore settings and proxies must not reach the binary."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PROFSTORE_") and not name.lower().endswith("_proxy")
    }
    suppressions = ROOT / "tests" / "support" / "tsan.supp"
    kept.setdefault("TSAN_OPTIONS", f"suppressions='{suppressions}'")
    return kept | {name: str(value) for name, value in (extra or {}).items()}


def assert_no_sanitizer_report(log):
    assert not re.search(r"Sanitizer|runtime error:", log), log


def free_address():
    """HOST:PORT, for a program that cannot be given port 0."""
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return f"127.0.0.1:{holder.getsockname()[1]}"


def wait_until(condition, what="the condition"):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


@dataclass
class Result:
    status: int
    data: bytes  # standard output
    stderr: str

    @property
    def stdout(self):
        return self.data.decode()

    def json(self):
        return json.loads(self.data)


def run(*args, status=0, stdin=b"", env=None, cwd=None):
    """Runs `profstore ARGS` and checks its exit status, unless `status` is None."""
    done = subprocess.run(
        [BINARY, *map(str, args)],
        input=stdin,
        capture_output=True,
        env=environment(env),
        cwd=cwd,
        timeout=PATIENCE,
        check=False,
    )
    result = Result(done.returncode, done.stdout, done.stderr.decode(errors="replace"))
    assert_no_sanitizer_report(result.stderr)
    assert status is None or result.status == status, result.stderr
    return result


class Database:
    """A store's file, which need not exist yet. Queries use Python's own sqlite3, read-only."""

    def __init__(self, path):
        self.path = Path(path)

    def connect(self):
        """For a `with` block."""
        uri = f"{self.path.absolute().as_uri()}?mode=ro"
        return closing(sqlite3.connect(uri, uri=True, timeout=PATIENCE))

    def rows(self, query, *parameters):
        with self.connect() as connection:
            return connection.execute(query, parameters).fetchall()

    def dicts(self, query, *parameters):
        with self.connect() as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(query, parameters)]

    def column(self, query, *parameters):
        return [value for (value,) in self.rows(query, *parameters)]

    def value(self, query, *parameters):
        (value,) = self.column(query, *parameters)
        return value

    def count(self, view):
        return self.value(f"SELECT count(*) FROM {view}")

    def shell(self, query):
        """The rows, as dicts, that the stock `sqlite3` program gives."""
        command = ["sqlite3", "-init", os.devnull, "-bail", "-readonly", "-json", self.path]
        done = subprocess.run(
            command, input=query, capture_output=True, text=True, timeout=PATIENCE, check=False
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout or "[]")

    def run(self, command, *args, **options):
        """Runs `profstore COMMAND --db FILE ARGS`."""
        return run(command, "--db", self.path, *args, **options)

    def load(self, *requests):
        """Stores requests (profiles, messages or bytes) through `profstore import`."""
        self.run("import", "-", stdin=otlp.frame(*requests))
        return self

    def export(self, *selection):
        """The stored profiles as plain values, through `profstore export`."""
        data = self.run("export", "--format", "otlp", *selection).data
        return [profile for request in otlp.unframe(data) for profile in otlp.decode(request)]


@dataclass
class Reply:
    """The outcome of an Export call. `message` is the error's, or that of partial_success."""

    code: str = "OK"
    rejected: int = 0
    message: str = ""

    @classmethod
    def parse(cls, data):
        partial = otlp.messages()["Response"].FromString(data).partial_success
        return cls("OK", partial.rejected_profiles, partial.error_message.decode())


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class Server:
    """A running `profstore serve` on free loopback ports, `grpc` and `http` (each HOST:PORT).

    `args` come after those of the database and the ports; `bare=True` leaves these out.
    `wrapper` is a command to run it under, and further options go to subprocess.Popen.
    """

    def __init__(self, db, *args, env=None, bare=False, wrapper=(), **popen):
        self.db = db
        usual = [] if bare else ["--db", db.path, "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115 (tests read it after the stop)
        self._channel = None
        self.process = subprocess.Popen(
            list(map(str, [*wrapper, BINARY, "serve", *usual, *args])),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment(env),
            **popen,
        )
        self.stdout = ""
        try:
            self.grpc = self._await_line(r"OTLP/gRPC")
            self.url = self._await_line(r"HTTP")
        except BaseException:
            self.kill()
            raise
        self.http = self.url.split("//")[-1].rstrip("/")

    def _await_line(self, label):
        while not (found := re.search(rf"^\s*{label}\s+(\S+).*\n", self.stdout, re.MULTILINE)):
            ready, _, _ = select.select([self.process.stdout], [], [], PATIENCE)
            more = os.read(self.process.stdout.fileno(), 65536) if ready else b""
            assert more, f"the server did not start:\n{self.stdout}{self.log}"
            self.stdout += more.decode()
        return found[1]

    @property
    def log(self):
        return Path(self._log.name).read_text(errors="replace")

    def connect(self):
        """A gRPC channel with a connection of its own."""
        return grpc.insecure_channel(self.grpc, OWN_CONNECTION)

    @property
    def channel(self):
        if not self._channel:
            self._channel = self.connect()
        return self._channel

    def export(self, request, *, metadata=(), compression=None):
        """Sends profiles, a message or bytes over gRPC, and returns the Reply."""
        call = self.channel.unary_unary(otlp.EXPORT)
        try:
            data = call(otlp.encode(request), PATIENCE, metadata, compression=compression)
        except grpc.RpcError as error:
            return Reply(error.code().name, 0, error.details())
        return Reply.parse(data)

    def store(self, *requests):
        """Sends each request, and checks that it is accepted without a warning."""
        for request in requests:
            assert self.export(request) == Reply()

    def request(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPConnection(self.http, timeout=PATIENCE)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def peak_memory(self):
        """The most that has been resident, in bytes."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024

    def cpu_seconds(self):
        """User and system time so far."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def stop(self, signal_number=signal.SIGTERM):
        """Stops it as an operator would, and checks that it exits cleanly. May be called again."""
        if not self.process.stdout.closed:
            self.process.send_signal(signal_number)
            assert self._reap() == 0, self.log

    def kill(self):
        self.process.kill()
        self._reap()

    def _reap(self):
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.stdout += self.process.communicate()[0].decode()
            if self._channel:
                self._channel.close()
        assert_no_sanitizer_report(self.log)
        return self.process.returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._channel:
            self._channel.close()  # or the server would wait for it to hang up
        self.stop()


def is_sanitized():
    """Sanitizers multiply memory use, so bounds on it mean nothing under them."""
    return bool(re.search(rb"__[at]san_init", BINARY.read_bytes()))
