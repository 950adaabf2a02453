"""profstore itself: a store's file, the commands on it, and its server."""

import http.client
import json
import os
import shutil
import sqlite3
import time
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from driver.process import ROOT, Argument, Daemon, Failure, Outcome, run

BINARY = Path(os.environ.get("PROFSTORE", ROOT / "build" / "profstore"))


class Store:
    """A database in a folder of its own, so that all its files can be counted."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.path = folder / "profstore.db"

    def remove(self) -> None:
        shutil.rmtree(self.folder)

    def copy(self, folder: Path) -> "Store":
        shutil.copytree(self.folder, folder)
        os.sync()  # or the first commit would wait for the whole copy
        return Store(folder)

    def disk_bytes(self) -> int:
        total = 0
        for file in self.folder.rglob("*"):
            try:
                total += file.stat().st_size
            except FileNotFoundError:
                continue  # a running server has just removed it
        return total

    def run(self, command: str, *arguments: Argument, keep_output: bool = False) -> Outcome:
        return run(BINARY, command, "--db", self.path, *arguments, keep_output=keep_output)

    def answer(self, command: str, *arguments: Argument) -> None:
        """Runs a report that must have lines below its first: an empty one would be quick."""
        if self.run(command, *arguments, keep_output=True).output.find(b"\n", 0, -1) < 0:
            raise Failure(f"{command} {arguments} found nothing")

    def top(self, *arguments: Argument) -> list[dict[str, Any]]:
        found = self.run("top", "--format", "json", *arguments, keep_output=True)
        return list(json.loads(found.output))

    def connect(self) -> closing[sqlite3.Connection]:
        """Python's own SQLite, with no extension."""
        return closing(sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True))

    def rows(self, query: str, *parameters: object) -> list[Any]:
        with self.connect() as connection:
            return connection.execute(query, parameters).fetchall()

    def count_samples(self, condition: str = "1") -> int:
        return int(self.rows(f"SELECT total(sample_count) FROM profiles WHERE {condition}")[0][0])

    @cached_property
    def _services(self) -> list[tuple[str, int, int, int]]:
        """One scan serves all that follows, since it takes minutes in the largest stores."""
        query = """SELECT service_name, sum(sample_count), min(time_unix_nano),
                   max(time_unix_nano + duration_nano) FROM profiles GROUP BY 1"""
        return self.rows(query)

    @property
    def samples_by_service(self) -> dict[str, int]:
        return {str(name): samples for name, samples, _, _ in self._services}

    @property
    def seconds(self) -> range:
        """The Unix seconds that the profiles cover."""
        _, _, starts, ends = zip(*self._services, strict=True)
        return range(min(starts) // 10**9, max(ends) // 10**9 + 1)

    @property
    def service(self) -> str:
        """The one to ask about: the first Java service of a fleet, else the busiest."""
        samples = self.samples_by_service
        return "java-1" if "java-1" in samples else max(samples, key=samples.__getitem__)

    @property
    def selector(self) -> str:
        return f"{{service_name={json.dumps(self.service)}}}"


class Server(Daemon):
    def __init__(self, store: Store, *options: Argument) -> None:
        began = time.perf_counter()
        ports = ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
        super().__init__(BINARY, "serve", "--db", store.path, *ports, *options)
        self.grpc = self._await_address("OTLP/gRPC")
        self.http = self._await_address("HTTP").split("//")[-1].rstrip("/")
        self.ready_seconds = time.perf_counter() - began

    def _await_address(self, label: str) -> str:
        assert self.process.stdout
        for line in self.process.stdout:
            words = line.split()
            if len(words) > 1 and words[0] == label:
                return str(words[1])
        raise self.failure("profstore did not start")

    def get(self, path: str, parameters: Mapping[str, object] | None = None) -> bytes:
        """A whole request, from connecting to the last byte."""
        url = f"{path}?{urlencode(parameters)}" if parameters else path
        with closing(http.client.HTTPConnection(self.http)) as connection:
            connection.request("GET", url)
            response = connection.getresponse()
            body = response.read()
        if response.status != 200:
            raise Failure(f"GET {url}: {response.status} {body[:500]!r}")
        return body

    def answer(self, report: str, parameters: Mapping[str, object]) -> None:
        """Asks for a report that must not be empty."""
        if b'"empty":false' not in self.get(f"/api/v1/{report}", parameters):
            raise Failure(f"{report} {parameters} found nothing")

    def cpu_seconds_of(self, report: str, parameters: Mapping[str, object]) -> float:
        began = self.cpu_seconds()
        self.answer(report, parameters)
        return self.cpu_seconds() - began

    def metric(self, name: str) -> float:
        for line in self.get("/metrics").decode().splitlines():
            if line.startswith(f"{name} "):
                return float(line.split()[1])
        raise Failure(f"/metrics has no {name}")
