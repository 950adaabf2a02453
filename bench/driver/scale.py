"""A store with a long history must behave like an empty one."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass

from driver.bench import SENDERS, Bench
from driver.process import MEGABYTE, Argument, Failure, median_seconds, say, seconds_of
from driver.product import Server, Store
from driver.report import Quantity, megabytes, microseconds, milliseconds
from driver.workload import Transport, Workload, stream

FLEET: list[Argument] = ["--services", 10, "--deploy-every", 3600]
SAMPLES_A_SECOND = 4300  # of 20 hosts, rounded down
REQUESTS_A_SECOND = 4


@dataclass(frozen=True)
class History:
    end: int
    samples: int
    stacks: int
    service_samples: int
    cpu_seconds: float
    peak_megabytes: float


def _fill(bench: Bench, store: Store) -> History:
    say(f"Storing {bench.size.scale_samples:,} samples")
    end = int(time.time()) // 60 * 60 - 3 * 3600  # leaves room for later requests
    seconds = bench.size.scale_samples // SAMPLES_A_SECOND // 60 * 60 + 60
    fleet: list[Argument] = ["--shape", "hosts", "--senders", SENDERS["hosts"]]
    with Server(store) as server:
        stream(server, [*fleet, *FLEET, "--seconds", seconds, "--end", end])
        peak = server.peak_megabytes()
        cpu = server.stop().cpu_seconds
    stacks = store.rows("SELECT count(*) FROM stacks")[0][0]
    service = store.count_samples(f"service_name = '{store.service}'")
    return History(end, store.count_samples(), stacks, service, cpu, peak)


def _kept_history(bench: Bench) -> tuple[Store, History]:
    store = Store(bench.kept / f"history-{bench.size.scale_samples}")
    record = store.folder.with_suffix(".json")
    if not record.exists():
        store.remove()  # what an interrupted run left
        store = Store(store.folder)
        record.write_text(json.dumps(asdict(_fill(bench, store))))
    return store, History(**json.loads(record.read_text()))


def _period(bench: Bench, start: int, seconds: int) -> Workload:
    """More of the history's fleet. A request depends on its time alone, not on what came before."""
    return bench.fleet("hosts", seconds, *FLEET, "--end", start + seconds)


def _queries(bench: Bench, store: Store, history: History) -> None:
    report, seconds = bench.report, bench.size.scale_recent_seconds
    start = history.end - seconds
    recent = bench.fill(_period(bench, start, seconds))
    select = recent.selector

    def times(asked: Store) -> dict[str, float]:
        found = {
            "cold top": median_seconds(
                lambda n: asked.answer(
                    "top", "--format", "csv", "--select", select, "--from", start + n
                )
            )
        }
        with Server(asked) as server:
            found["warm top"] = median_seconds(
                lambda n: server.answer("top", {"select": select, "from": start + n})
            )
            found["warm flame graph"] = median_seconds(
                lambda n: server.answer("tree", {"select": select, "from": start + n})
            )
        return found

    alone = times(recent)
    for name, took in times(store).items():
        name_in_full = f"{name}, last {seconds // 60} min"
        beside = milliseconds(alone[name])
        report.compare(name_in_full, milliseconds(took), "only those minutes", beside, 1.5)
    recent.remove()

    with Server(store) as server:
        report.measure("ready after a clean stop", Quantity(server.ready_seconds, "s"), 2)
        first = seconds_of(lambda: server.answer("tree", {"select": select}))
        later = median_seconds(
            lambda n: server.answer("tree", {"select": select, "to": history.end - n})
        )
        name = f"flame graph of {history.service_samples:,} samples"
        report.measure(name, Quantity(later, "s"), 1)
        report.measure("the same, first after a start", Quantity(first, "s"))
        report.measure("peak memory of those queries", megabytes(server.peak_megabytes()), 512)


def _ingest(bench: Bench, store: Store, history: History) -> tuple[float, int]:
    """Returns the top rate in requests a second, and the time that the store now reaches."""
    seconds = bench.size.transport_seconds * 2
    first, second, third = (_period(bench, history.end + n * seconds, seconds) for n in range(3))
    empty = Store(bench.scratch())
    with Server(empty) as server:
        spent = first.send(server).server_cpu_seconds
    samples = empty.count_samples()
    with Server(Store(bench.scratch())) as server:
        uncompressed = first.send(server, transport=Transport("none")).server_cpu_seconds

    def row(name: str, ours: float, theirs: float) -> None:
        beside = microseconds(theirs / samples)
        bench.report.compare(name, microseconds(ours), "empty store", beside, 1.5)

    row(
        "CPU a sample while filling, uncompressed",
        history.cpu_seconds / history.samples,
        uncompressed,
    )
    with Server(store) as server, ThreadPoolExecutor() as pool:
        row(
            "CPU a sample just after a restart",
            first.send(server).server_cpu_seconds / samples,
            spent,
        )
        sent = second.send(server)
        row("CPU a sample after that", sent.server_cpu_seconds / samples, spent)
        third.encoded("gzip")
        interrupted = pool.submit(third.send, server, "--retries", 0)
        time.sleep(sent.seconds / 2)
        server.kill()
        with suppress(Failure):
            interrupted.result()
    with Server(store) as server:
        bench.report.measure("ready after `kill -9`", Quantity(server.ready_seconds, "s"), 2)
    return sent.requests / sent.seconds, history.end + 3 * seconds


def _latency(bench: Bench, store: Store, rate: float, start: int) -> None:
    seconds = int(bench.size.latency_seconds * rate / REQUESTS_A_SECOND)
    warming, live = (
        _period(bench, start, seconds // 4),
        _period(bench, start + seconds // 4, seconds),
    )
    warming.encoded("gzip")
    live.encoded("gzip")
    before = store.count_samples(f"time_unix_nano < {start}000000000")
    question: dict[str, object] = {"select": store.selector}
    finished = threading.Event()

    def ask(server: Server) -> None:
        since = start - bench.size.scale_recent_seconds
        while not finished.wait(0.5):
            since += 1
            server.answer("tree", question | {"from": since})

    limit = f"{int(store.disk_bytes() / 0.91)}B"  # dropping starts at 90% of the limit
    with Server(store, "--max-size", limit) as server, ThreadPoolExecutor() as pool:
        warming.send(server)  # the first seconds after a start have a row of their own
        asking = pool.submit(ask, server)
        try:
            sent = live.send(server, "--rate", rate, "--in-flight", 64)
        finally:
            finished.set()
        asking.result()
        peak = server.peak_megabytes()
    if store.count_samples(f"time_unix_nano < {start}000000000") == before:
        raise Failure("retention dropped nothing while acknowledgements were timed")
    name = (
        f"99% of acknowledgements at half the top rate ({rate:.0f}/s), with queries and retention"
    )
    bench.report.measure(name, Quantity(sent.p99_ms, "ms"), 100)
    bench.report.measure("the slowest of them", Quantity(sent.max_ms, "ms"), 1000)
    bench.report.measure("peak memory meanwhile", megabytes(peak), 512)


def scale(bench: Bench) -> None:
    """Ingest, start-up, queries and latency on a store of 100 M samples (quick: 3 M)"""
    kept, history = _kept_history(bench)
    size = kept.disk_bytes()
    bench.report.heading(
        f"At scale: {history.samples:,} samples, {history.stacks:,} stacks, {size // MEGABYTE:,} MB"
    )
    bench.report.measure("disk a sample", Quantity(size / history.samples, "B"))
    bench.report.measure("peak memory while filling", megabytes(history.peak_megabytes), 512)
    store = kept.copy(bench.scratch() / "store")
    _queries(bench, store, history)
    top_rate, reached = _ingest(bench, store, history)
    _latency(bench, store, top_rate / 2, reached)
    store.remove()
