"""A node that ships to ClickHouse and answers from it, beside the Collector's exporter.

Both sides have the same engine, `chdb`. The exporter's tables are asked within this process, and
ours through a stand-in for the HTTP port, in a process of its own.
"""

import http.client
import json
import socket
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from driver import clickhouse as sql
from driver import day
from driver.bench import SENDERS, Bench
from driver.process import ROOT, Argument, Daemon, Failure, median_seconds, say, seconds_of
from driver.product import Server, Store
from driver.queries import STEP_SECONDS, quoted
from driver.report import Quantity, Report, microseconds, milliseconds
from driver.workload import Workload

DATABASE = "profstore"
OUR_PARTS = f"system.parts WHERE active AND database = '{DATABASE}'"
SIZES = {
    "profiles": "table = '_profiles'",
    "stacks": "table = '_stacks'",
    "summaries": "table = '_summaries'",
    "the rest": "table NOT IN ('_profiles', '_stacks', '_summaries')",
}


class Port(Daemon):
    """chdb in a folder, which keeps its tables."""

    def __init__(self, folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        folder.mkdir(exist_ok=True)
        super().__init__(
            sys.executable, ROOT / "tests/suites/clickhouse/chdb_port.py", folder, port
        )
        self.http = f"127.0.0.1:{port}"
        while True:
            try:
                self.ask("SELECT 1")
                return
            except ConnectionRefusedError:
                if self.process.poll() is not None:
                    raise self.failure("chdb did not start") from None
                time.sleep(0.1)

    def ask(self, query: str) -> str:
        with closing(http.client.HTTPConnection(self.http)) as connection:
            connection.request("POST", "/", query, {"Content-Type": "text/plain"})
            response = connection.getresponse()
            body = response.read().decode()
        if response.status != 200:
            raise Failure(f"{query}: {body[:500]}")
        return body

    def disk_bytes(self, condition: str = "1") -> int:
        return int(self.ask(f"SELECT sum(bytes_on_disk) FROM {OUR_PARTS} AND {condition}"))

    def merge(self) -> None:
        """As is done for the exporter."""
        for table in self.ask(f"SELECT DISTINCT table FROM {OUR_PARTS}").split():
            self.ask(f"OPTIMIZE TABLE {DATABASE}.{table} FINAL")


@contextmanager
def node(store: Store, folder: Path) -> Iterator[tuple[Server, Port]]:
    """It refreshes no findings, since the stand-in answers one statement at a time."""
    with Port(folder) as port:
        options = ["--clickhouse", f"http://{port.http}", "--clickhouse-sync-time", "1s"]
        with Server(store, *options, "--findings-interval", 0) as server:
            yield server, port
        port.kill()


def await_caught_up(server: Server) -> None:
    """Merged summaries are no backlog, but the node is idle only once they are built."""
    time.sleep(1)  # for it to find its backlog
    while (shipping := json.loads(server.get("/api/v1/status"))["clickhouse"])["lag_seconds"]:
        if shipping["failure"]:
            raise server.failure("shipping failed")
        time.sleep(0.2)
    day.await_idle(server, pause=10, idle_cpu_seconds=0.1)
    if server.metric("profstore_clickhouse_summary_failures_total"):
        raise server.failure("summarizing failed")


def _fill(report: Report, server: Server, port: Port, samples: int) -> None:
    began = server.cpu_seconds(), port.cpu_seconds()
    await_caught_up(server)
    if server.metric("profstore_clickhouse_samples_total") < samples:
        return  # the tables were kept
    for name, daemon, before in zip(("node", "ClickHouse"), (server, port), began, strict=True):
        spent = microseconds((daemon.cpu_seconds() - before) / samples)
        report.measure(f"{name}'s CPU a sample, to ship and summarize", spent)


def _weigh(report: Report, port: Port, samples: int) -> None:
    for name, condition in SIZES.items():
        report.measure(
            f"disk a sample: {name}", Quantity(port.disk_bytes(condition) / samples, "B")
        )


def race(report: Report, server: Server, store: Store, peer: sql.ClickHouse) -> None:
    """Each repeat starts a second later, so no stored reply helps."""
    first, one = store.seconds.start, {"select": store.selector}
    service = f"ServiceName = {quoted(store.service)}"
    since = "Timestamp >= {}"
    by_service = {"by": "service.name", "step": f"{STEP_SECONDS}s"}
    questions: list[tuple[str, str, Mapping[str, object], str]] = [
        ("top table, one service", "top", {"limit": 50, **one}, sql.top_query(f"{service} AND @")),
        ("flame graph, one service", "tree", one, sql.stacks_query(f"{service} AND @")),
        ("top table, all services", "top", {"limit": 50}, sql.top_query("@")),
        ("flame graph, all services", "tree", {}, sql.stacks_query("@")),
        ("timeline by service", "timeline", by_service, sql.timeline_query("@", STEP_SECONDS)),
    ]

    def row(name: str, kind: str, options: Mapping[str, object], query: str) -> None:
        cold = seconds_of(lambda: server.answer(kind, dict(options)))
        ours = median_seconds(lambda n: server.answer(kind, {**options, "from": first + n}))
        theirs = median_seconds(lambda n: peer.answer(query.replace("@", since.format(first + n))))
        report.measure(f"{name}, the first time", milliseconds(cold))
        report.compare(name, milliseconds(ours), "exporter", milliseconds(theirs), 0.5)

    for question in questions:
        row(*question)


def _workload(bench: Bench) -> Workload:
    """`hosts` ends ten minutes ago, so that all of it gets its summaries."""
    if bench.inputs:
        return bench.inputs[0]
    options: list[Argument] = ["--shape", "hosts", "--senders", SENDERS["hosts"]]
    options += ["--seconds", bench.size.fleet_seconds, "--end", int(time.time()) - 600]
    return Workload.generate(bench.scratch() / "hosts.otlp", *options)


def fleet(bench: Bench) -> None:
    """Size and speed in ClickHouse, beside the exporter's schema, on the first workload"""
    workload, report = _workload(bench), bench.report
    store = bench.store(workload).copy(bench.scratch() / "node")
    samples = store.count_samples()
    report.heading(f"A fleet's tables with `{workload.name}`: {samples:,} samples")
    with node(store, bench.scratch()) as (server, port):
        _fill(report, server, port, samples)
        port.merge()
        _weigh(report, port, samples)
        with bench.clickhouse(workload) as (peer, _):
            peer.expect_samples(
                int(port.ask(f"SELECT sum(sample_count) FROM {DATABASE}._profiles"))
            )
            ours, theirs = (Quantity(side.disk_bytes() / samples, "B") for side in (port, peer))
            report.compare("disk a sample", ours, "exporter", theirs, 0.5)
            race(report, server, store, peer)


def estimates(report: Report, server: Server, seconds: range, selector: str) -> None:
    """The ends of each range cut a slot, and differ from repeat to repeat."""
    whole = range(seconds.start + 97, seconds.stop - 97)

    def row(name: str, kind: str, options: Mapping[str, object]) -> None:
        def time_over(part: range) -> Quantity:
            def ask(repeat: int) -> None:
                ends = {"from": part.start + repeat, "to": part.stop - repeat}
                server.answer(kind, {**options, **ends, "estimate": "true"})

            ask(-1)
            return milliseconds(median_seconds(ask))

        all_of_it, tenth = time_over(whole), time_over(whole[-len(whole) // 10 :])
        report.measure(f"estimated {name}", all_of_it, 1000)
        report.compare(f"estimated {name}", all_of_it, "a tenth", tenth, 2)

    row("top table", "top", {})
    row("flame graph", "tree", {})
    row("flame graph, one service", "tree", {"select": selector})
    row("timeline by service", "timeline", {"by": "service_name"})


def fleet_day(bench: Bench) -> None:
    """Estimates and findings from ClickHouse over a day of five hosts; it takes 20 minutes"""
    folder, report = bench.kept / f"fleet-day-{bench.size.day_seconds}", bench.report
    if not folder.exists():
        day.kept_store(bench).copy(folder)
    store = Store(folder)
    samples = store.count_samples()
    report.heading(f"A fleet's tables with `day`: {samples:,} samples")
    with node(store, folder / "clickhouse") as (server, port):
        say("Shipping and summarizing, unless that is done")
        _fill(report, server, port, samples)
        _weigh(report, port, samples)
        estimates(report, server, store.seconds, store.selector)
        options = {"to": store.seconds.stop, "estimate": "true"}
        for name in ("findings, the first time", "findings again"):
            seconds = seconds_of(lambda: server.answer("findings", options))
            report.measure(name, Quantity(seconds, "s"), 2)
