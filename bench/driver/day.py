"""A day of five busy hosts, with default settings: nothing may be refused, or take long."""

import json
import statistics
import time
from collections.abc import Mapping
from functools import partial

from driver.bench import Bench
from driver.process import MEGABYTE, Argument, say, seconds_of
from driver.product import Server, Store
from driver.report import Quantity, megabytes, microseconds
from driver.workload import stream

HOSTS = 5
SERVICES: list[Argument] = ["--shape", "hosts", "--services", 10]
FLEET = [*SERVICES, "--senders", HOSTS]
DEPLOYS = 4
HOURS = 24
REPEATS = 3


def await_summaries(server: Server) -> int:
    """Returns how many samples there are."""
    while (status := json.loads(server.get("/api/v1/status")))["unsummarized_samples"]:
        time.sleep(1)
    return int(status["samples"])


def await_idle(server: Server, pause: float = 2, idle_cpu_seconds: float = 0.05) -> None:
    """Merges and collection go on for a while after the last samples are summarized."""
    await_summaries(server)
    spent = -1.0
    while server.cpu_seconds() - spent > idle_cpu_seconds:
        spent = server.cpu_seconds()
        time.sleep(pause)


def deploying_fleet(bench: Bench, hosts: int = HOSTS) -> list[Argument]:
    return [*SERVICES, "--senders", hosts, "--deploy-every", bench.size.day_seconds // DEPLOYS]


def _fill(bench: Bench, store: Store, hosts: int, seconds: int) -> None:
    """The first hour is sent apart, to see whether the rest costs more."""
    say(f"Storing {seconds:,} s of {hosts} hosts")
    hour, fleet = bench.size.day_seconds // HOURS, deploying_fleet(bench, hosts)
    end = int(time.time()) // 60 * 60 - 3 * 3600  # leaves room for later requests
    with Server(store) as server:
        stream(server, [*fleet, "--seconds", hour, "--end", end - seconds + hour])
        first_samples, first_cpu = await_summaries(server), server.cpu_seconds()
        stream(server, [*fleet, "--seconds", seconds - hour, "--end", end])
        samples, peak = await_summaries(server), server.peak_megabytes()
        cpu = server.stop().cpu_seconds
    ours, first = microseconds(cpu / samples), microseconds(first_cpu / first_samples)
    bench.report.heading(f"Storing {seconds:,} s of {hosts} hosts, uncompressed")
    bench.report.compare("CPU a sample", ours, "first hour", first, 1.25)
    bench.report.measure("peak memory", megabytes(peak), 256)


def kept_store(bench: Bench, hosts: int = HOSTS, days: int = 1) -> Store:
    seconds = bench.size.day_seconds * days
    folder = bench.kept / f"hosts-{hosts}-{seconds}"
    if not folder.exists():
        draft = Store(folder.with_suffix(".partial"))
        draft.remove()  # what an interrupted run left
        _fill(bench, Store(draft.folder), hosts, seconds)
        draft.folder.rename(folder)
    return Store(folder)


def _ask(bench: Bench, server: Server, store: Store) -> None:
    seconds = store.seconds
    middle, last_quarter = seconds[len(seconds) // 2], seconds[len(seconds) // 4 * 3]
    one = {"select": store.selector}
    halves = {"from": middle, "base-from": seconds.start, "base-to": middle}
    estimate = {"estimate": "true"}

    def row(name: str, report: str, options: Mapping[str, object], limit: float | None) -> None:
        """Each repeat ends a second sooner. One that takes seconds is not repeated."""
        times: list[float] = []
        while len(times) < REPEATS and sum(times) < REPEATS:
            asked = {**options, "to": seconds.stop - len(times)}
            times.append(seconds_of(partial(server.answer, report, asked)))
        bench.report.measure(name, Quantity(statistics.median(times), "s"), limit)

    row("estimated flame graph, all services", "tree", estimate, 0.4)
    row("estimated top table, all services", "top", estimate, 0.4)
    row("flame graph, one service", "tree", one, 0.75)
    row("top table, one service", "top", one, 0.75)
    row("top table, all services", "top", {}, 8)
    row("flame graph, all services", "tree", {}, 8)
    row("flame graph, the last quarter", "tree", {"from": last_quarter}, None)
    row("diff of the two halves", "diff", halves, None)
    row("totals by service", "top", {"by": "service_name"}, 0.05)
    row("timeline by service", "timeline", {"by": "service_name"}, 0.05)
    row("timeline by thread name", "timeline", {"by": "thread.name"}, 2)
    bench.report.measure("peak memory of those queries", megabytes(server.peak_megabytes()), 512)


def day(bench: Bench) -> None:
    """Exact and estimated answers on a day of five hosts (quick: a tenth as long)"""
    store, report = kept_store(bench), bench.report
    with Server(store) as server:
        await_summaries(server)  # a kept store may be of an older release
    samples, size = store.count_samples(), store.disk_bytes()
    stacks = store.rows("SELECT count(*) FROM stacks")[0][0]
    report.heading(f"`day`: {samples:,} samples, {stacks:,} stacks, {size // MEGABYTE:,} MB")
    report.measure("disk a sample", Quantity(size / samples, "B"), 20)
    with Server(store) as server:
        report.measure("ready after a clean stop", Quantity(server.ready_seconds, "s"), 2)
        _ask(bench, server, store)
    outcome = store.run("top")
    report.measure("`profstore top` with no server", Quantity(outcome.seconds, "s"), 10)
    report.measure("its peak memory", megabytes(outcome.peak_megabytes), 512)
