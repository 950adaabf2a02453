"""A query's cost follows what it selects: each is timed in two stores ten times apart in size.

Times are the server's CPU time, and in a fleet also ClickHouse's, with default settings.
"""

import itertools
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from driver import fleet, untidy
from driver.bench import Bench
from driver.process import Daemon, Failure
from driver.product import Server, Store
from driver.report import megabytes, milliseconds
from driver.untidy import MINUTE, NOON, SECOND
from driver.workload import Transport, Workload

FLAT = 1.5  # for ten times as much around the selection
LINEAR = 15  # for a selection that is itself ten times as large
GO_REQUESTS = 200


@dataclass(frozen=True)
class Question:
    report: str
    options: Mapping[str, object]
    limit: float = FLAT
    repeats: int = 0  # unless the limit decides


RECENT = {"from": (NOON - 15 * MINUTE) // SECOND, "to": NOON // SECOND}
EARLIER = {"base-from": 0, "base-to": NOON // SECOND - 20, "from": NOON // SECOND - 20}
LAST_SECONDS = {"from": NOON // SECOND - 20, "to": NOON // SECOND}
TINY = {"select": "service.name=tiny"}

OF_PROCESSES = {
    "top of 10 profiles": Question("top", TINY),
    "their timeline": Question("timeline", TINY),
    "their list": Question("profiles", TINY),
    "top of one process": Question("top", {"select": "process.pid=77"}),
    "top of the last 15 min": Question("top", RECENT),
    "top of all": Question("top", {}, LINEAR),
    "top of all by pod": Question("top", {"by": "k8s.pod.name"}, LINEAR),
    "timeline of all by service": Question("timeline", {"by": "service_name"}, LINEAR),
    "timeline of all by pod": Question("timeline", {"by": "k8s.pod.name"}, LINEAR),
    "diff of all and a service": Question("diff", {"base-select": "service.name=tiny"}, LINEAR),
    "types of all": Question("types", {}, LINEAR),
    "attributes of all": Question("attributes", {}, LINEAR),
    "values of process.pid": Question("values", {"key": "process.pid"}, LINEAR),
}
OF_REQUEST_IDS = {
    "last 20 s by thread": Question("top", {"by": "thread.name", **LAST_SECONDS}),
    "all by thread": Question("top", {"by": "thread.name"}, LINEAR),
    "top of one thread": Question("top", {"select": "thread.name=worker-1"}, LINEAR),
    "top of one request": Question("top", {"select": f"request.id={77:032x}"}, LINEAR),
    "attributes": Question("attributes", {}, LINEAR),
    "timeline by request": Question("timeline", {"by": "request.id"}, LINEAR, repeats=1),
    "diff by request": Question("diff", {"by": "request.id", **EARLIER}, LINEAR, repeats=1),
}
OF_IDS = {
    "top of one trace": Question("top", {"trace": f"{77:032x}"}),
    "top of one profile": Question("top", {"profile": f"{77:032x}"}),
}


def _workload(bench: Bench, requests: Iterable[bytes]) -> Workload:
    return Workload.of_requests(bench.scratch() / "untidy.otlp", requests)


def _await_rest(server: Server) -> None:
    """Until upkeep is done, so that it does not count as a query's work."""
    while True:
        before = server.cpu_seconds()
        time.sleep(0.3)
        if server.cpu_seconds() - before < 0.003:
            return


# Each gives a server at rest, and all the processes that work on its answers.
Serving = Callable[[Store], AbstractContextManager[tuple[Server, Sequence[Daemon]]]]


@contextmanager
def _alone(store: Store) -> Iterator[tuple[Server, Sequence[Daemon]]]:
    with Server(store) as server:
        _await_rest(server)
        yield server, [server]


@contextmanager
def _in_fleet(store: Store) -> Iterator[tuple[Server, Sequence[Daemon]]]:
    with fleet.node(store, store.folder / "clickhouse") as (server, port):
        fleet.await_caught_up(server)
        port.merge()
        yield server, [server, port]


def _cost(server: Server, workers: Sequence[Daemon], question: Question) -> float:
    def once() -> float:
        before = sum(worker.cpu_seconds() for worker in workers)
        server.answer(question.report, dict(question.options))
        return sum(worker.cpu_seconds() for worker in workers) - before

    repeats = question.repeats or (15 if question.limit == FLAT else 3)
    return statistics.median(once() for _ in range(repeats))


def _costs(
    bench: Bench, requests: Iterable[bytes], questions: Mapping[str, Question], serving: Serving
) -> tuple[dict[str, float], float]:
    """Of each question, and the server's peak memory."""
    store = bench.fill(_workload(bench, requests))
    with serving(store) as (server, workers):
        costs = {name: _cost(server, workers, question) for name, question in questions.items()}
        peak = server.peak_megabytes()
    store.remove()
    return costs, peak


def _compare(
    bench: Bench,
    questions: Mapping[str, Question],
    requests: Iterable[bytes],
    other: str,
    others: Iterable[bytes],
    serving: Serving = _alone,
) -> None:
    beside, _ = _costs(bench, others, questions, serving)
    costs, peak = _costs(bench, requests, questions, serving)
    for name, question in questions.items():
        ours, theirs = milliseconds(costs[name]), milliseconds(beside[name])
        bench.report.compare(name, ours, other, theirs, question.limit)
    bench.report.measure("peak memory", megabytes(peak), 512)


def _look_ups(store: Store) -> dict[str, float]:
    """Through the plain views, on a connection that has read the schema."""
    ids = [row[0] for row in store.rows("SELECT profile_id FROM profiles LIMIT 3")]
    traces = [f"{n:032x}" for n in (1, 2, 3)]
    filters = {
        "`profile_id = ?`": ("profile_id = ?", ids[:1]),
        "`profile_id IN (...)`": ("profile_id IN (?, ?, ?)", ids),
        "`trace_id IN (...)`": ("trace_id IN (?, ?, ?)", traces),
    }

    def cost(condition: str, values: list[str]) -> float:
        with store.connect() as views:
            views.execute("SELECT 1 FROM samples LIMIT 0")
            began = time.process_time()
            found = views.execute(f"SELECT value FROM samples WHERE {condition}", values).fetchall()
            spent = time.process_time() - began
        if len(found) != len(values):
            raise Failure(f"{condition} found {len(found)} samples")
        return spent

    return {
        f"plain views: {name}": statistics.median(cost(*asked) for _ in range(5))
        for name, asked in filters.items()
    }


def _among_profiles(bench: Bench, old_profiles: int) -> dict[str, float]:
    store = bench.fill(_workload(bench, untidy.old_profiles(old_profiles)))
    requests = _workload(bench, untidy.go_profiles(GO_REQUESTS))
    with Server(store) as server:
        _await_rest(server)
        sent = requests.send(server, "--in-flight", 1, transport=Transport("none"))
    costs = {"storing a Go CPU profile": sent.server_cpu_seconds / GO_REQUESTS} | _look_ups(store)
    store.remove()
    return costs


def selection(bench: Bench) -> None:
    """Queries among short-lived processes, wrong clocks and request ids, at two sizes"""
    report, count = bench.report, bench.size.processes
    report.heading(f"{count:,} short-lived processes")
    fewer = untidy.processes(count // 10)
    _compare(bench, OF_PROCESSES, untidy.processes(count), "a tenth", fewer)

    report.heading(f"{count // 4:,} processes, and one sender a year ahead")
    recent = {"top of the last 15 min": Question("top", RECENT)}
    ahead = untidy.processes(count // 4, wrong_clock=True)
    _compare(bench, recent, ahead, "without it", untidy.processes(count // 4))

    samples = 5 * count
    report.heading(f"A request id on each of {samples:,} samples")
    fewer = untidy.request_ids(samples // 10)
    _compare(bench, OF_REQUEST_IDS, untidy.request_ids(samples), "a tenth", fewer)

    report.heading(f"Beside a service with {count // 10:,} sample keys, of which one is long")
    api = {"top of the service": Question("top", {"select": "service.name=api"})}
    odd = itertools.chain(untidy.request_ids(count // 2), untidy.odd_keys(count // 10))
    _compare(bench, api, odd, "without it", untidy.request_ids(count // 2))

    profiles = count * 5 // 2
    report.heading(f"A store of {profiles:,} profiles")
    ours, beside = (_among_profiles(bench, n) for n in (profiles, profiles // 10))
    for name, cost in ours.items():
        report.compare(name, milliseconds(cost), "a tenth", milliseconds(beside[name]), FLAT)


def fleet_selection(bench: Bench) -> None:
    """The same from ClickHouse, with a quarter as much"""
    report, count = bench.report, bench.size.processes // 4
    report.heading(f"A fleet with {count:,} short-lived processes")
    fewer = untidy.processes(count // 10)
    _compare(bench, OF_PROCESSES, untidy.processes(count), "a tenth", fewer, _in_fleet)

    samples = 5 * count
    report.heading(f"A fleet with a request id on each of {samples:,} samples")
    fewer = untidy.request_ids(samples // 10)
    _compare(bench, OF_REQUEST_IDS, untidy.request_ids(samples), "a tenth", fewer, _in_fleet)

    report.heading(f"A fleet with {count:,} profiles")
    fewer = untidy.old_profiles(count // 10)
    _compare(bench, OF_IDS, untidy.old_profiles(count), "a tenth", fewer, _in_fleet)
