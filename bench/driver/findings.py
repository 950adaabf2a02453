"""Findings on `day`: asked for, and refreshed in the background while profiles arrive."""

import time
from dataclasses import dataclass
from functools import partial

from driver import day
from driver.bench import Bench
from driver.process import Failure, say, seconds_of
from driver.product import Server, Store
from driver.report import Quantity, megabytes
from driver.workload import stream

REFRESHES = 4
STEP_SECONDS = 10
REQUESTS_PER_SECOND = 1  # five hosts report every five seconds


@dataclass(frozen=True)
class Refresh:
    began: float
    cpu_so_far: float  # of all refreshes, with this one


def _ask(bench: Bench, store: Store) -> None:
    report = bench.report
    outcome = store.run("findings", "--to", store.seconds.stop)
    report.measure("`profstore findings` with no server", Quantity(outcome.seconds, "s"), 2)
    report.measure("its CPU time", Quantity(outcome.cpu_seconds, "s"))
    report.measure("its peak memory", megabytes(outcome.peak_megabytes), 512)
    with Server(store, "--findings-interval", 0) as server:
        ask = partial(server.answer, "findings", {"to": store.seconds.stop})
        for name in ("through the API, first after a start", "the same again"):
            seconds = seconds_of(ask)
            report.measure(name, Quantity(seconds, "s"), 2)


def _watch(bench: Bench, server: Server, end: int) -> list[Refresh]:
    """Goes on with the fleet from where it ended, at its own pace."""
    fleet = day.deploying_fleet(bench)
    refreshes: list[Refresh] = []
    while len(refreshes) < REFRESHES:
        due, end = time.monotonic() + STEP_SECONDS, end + STEP_SECONDS
        step = [*fleet, "--seconds", STEP_SECONDS, "--end", end]
        stream(server, step, "--rate", REQUESTS_PER_SECOND)
        time.sleep(max(due - time.monotonic(), 0))
        if server.metric("profstore_findings_refresh_failures_total"):
            raise server.failure("a refresh failed")
        began = server.metric("profstore_findings_refresh_timestamp_seconds")
        if began and not (refreshes and refreshes[-1].began == began):
            cpu = server.metric("profstore_findings_refresh_cpu_seconds_total")
            refreshes.append(Refresh(began, cpu))
    return refreshes


def _refresh(bench: Bench, store: Store) -> None:
    """A refresh is set against the time until the next one begins."""
    if store.seconds.start < time.time() - 7 * 86400:
        raise Failure(f"{store.folder} is older than the week that is refreshed: delete it")
    say(f"Watching {REFRESHES} refreshes")
    copy = store.copy(bench.scratch() / "day")
    with Server(copy) as server:
        first, second, *_, last_but_one, last = _watch(bench, server, store.seconds.stop)
    copy.remove()
    later_cpu = last_but_one.cpu_so_far - first.cpu_so_far
    for name, cpu, seconds in [
        ("the first refresh", first.cpu_so_far, second.began - first.began),
        ("later refreshes, as profiles arrive", later_cpu, last.began - second.began),
    ]:
        bench.report.measure(name, Quantity(100 * cpu / seconds, "% of a core"), 2)
    bench.report.measure("CPU time of the first", Quantity(first.cpu_so_far, "s"))
    bench.report.measure("CPU time of a later one", Quantity(later_cpu / (REFRESHES - 2), "s"))


def findings(bench: Bench) -> None:
    """Findings on a day of five hosts, and their refresh in the background"""
    store = day.kept_store(bench)
    with Server(store, "--findings-interval", 0) as server:
        day.await_summaries(server)
    bench.report.heading("Findings on `day`")
    _ask(bench, store)
    _refresh(bench, store)
