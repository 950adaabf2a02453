"""A store with a long history must behave like an empty one."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from driver import day
from driver.bench import Bench
from driver.process import Failure, median_seconds, repeating
from driver.product import Server, Store
from driver.report import Quantity, megabytes, microseconds, milliseconds
from driver.workload import Workload

REQUESTS_A_SECOND = 1  # of that fleet


def _period(bench: Bench, start: int, seconds: int) -> Workload:
    """More of the day's fleet. A request depends on its time alone, not on what came before."""
    return bench.fleet("hosts", seconds, *day.deploying_fleet(bench), "--end", start + seconds)


def _queries(bench: Bench, store: Store, end: int) -> None:
    report, seconds = bench.report, bench.size.scale_recent_seconds
    start = end - seconds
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


def _ingest(bench: Bench, store: Store, end: int) -> tuple[float, int]:
    """Returns the top rate in requests a second, and the time that the store now reaches."""
    seconds = bench.size.transport_seconds * 8
    first, second, third = (_period(bench, end + n * seconds, seconds) for n in range(3))
    empty = Store(bench.scratch())
    with Server(empty) as server:
        spent = first.send(server).server_cpu_seconds
    samples = empty.count_samples()

    def row(name: str, ours: float) -> None:
        beside = microseconds(spent / samples)
        bench.report.compare(name, microseconds(ours / samples), "empty store", beside, 1.5)

    with Server(store) as server, ThreadPoolExecutor() as pool:
        row("CPU a sample just after a restart", first.send(server).server_cpu_seconds)
        sent = second.send(server)
        row("CPU a sample after that", sent.server_cpu_seconds)
        third.encoded("gzip")
        interrupted = pool.submit(third.send, server, "--retries", 0)
        time.sleep(sent.seconds / 2)
        server.kill()
        with suppress(Failure):
            interrupted.result()
    with Server(store) as server:
        bench.report.measure("ready after `kill -9`", Quantity(server.ready_seconds, "s"), 2)
    return sent.requests / sent.seconds, end + 3 * seconds


def _latency(bench: Bench, store: Store, rate: float, start: int) -> None:
    seconds = int(bench.size.latency_seconds * rate / REQUESTS_A_SECOND)
    live = _period(bench, start, seconds)
    live.encoded("gzip")
    before = store.count_samples(f"time_unix_nano < {start}000000000")
    question: dict[str, object] = {"select": store.selector}
    since = start - bench.size.scale_recent_seconds
    limit = f"{int(store.disk_bytes() / 0.91)}B"  # dropping starts at 90% of the limit
    with Server(store, "--max-size", limit) as server:
        with repeating(lambda n: server.answer("tree", question | {"from": since + n}), 0.5):
            sent = live.send(server, "--rate", rate, "--in-flight", 64)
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
    """Recent queries, ingest, start-up and latency on top of that day"""
    kept = day.kept_store(bench)
    end = kept.seconds[-1]
    bench.report.heading(f"On top of `day`: {kept.count_samples():,} samples")
    store = kept.copy(bench.scratch() / "store")
    _queries(bench, store, end)
    top_rate, reached = _ingest(bench, store, end)
    _latency(bench, store, top_rate / 2, reached)
    store.remove()
