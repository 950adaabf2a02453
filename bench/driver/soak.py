"""A server left alone, under a size limit or under more load than it can store."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor, wait

from driver.bench import SENDERS, Bench
from driver.process import MEGABYTE, Argument, Failure
from driver.product import Server, Store
from driver.report import Quantity, megabytes
from driver.workload import stream

RATE = 100  # requests a second: 500 busy hosts
MEMORY_MEGABYTES = 128  # a small budget, which minutes are enough to fill
DEFAULT_MEMORY_MEGABYTES = 512
CONNECTIONS = 1000


def _later_thirds(values: list[float]) -> tuple[list[float], list[float]]:
    """The first third, in which the store fills up, is left out."""
    third = len(values) // 3
    return values[third : 2 * third], values[2 * third :]


def _p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100)[-1]


def soak(bench: Bench) -> None:
    """File size, memory and latency under --max-size, with stacks and strings that stay new"""
    report, size = bench.report, bench.size
    store, log = Store(bench.scratch()), bench.scratch() / "latencies"
    fleet: list[Argument] = ["--shape", "hosts", "--senders", SENDERS["hosts"]]
    fleet += ["--seconds", size.soak_seconds * RATE // 4, "--deploy-every", 120]
    limits = ["--max-size", f"{size.soak_megabytes}MiB", "--memory", f"{MEMORY_MEGABYTES}MiB"]
    disk: list[float] = []
    memory: list[float] = []
    with Server(store, *limits) as server, ThreadPoolExecutor() as pool:
        sending = pool.submit(stream, server, fleet, "--rate", RATE, "--latencies", log)
        while wait([sending], timeout=0.1).not_done:
            disk.append(store.disk_bytes() / MEGABYTE)
            memory.append(server.resident_megabytes())
        sent = sending.result()
        peak = server.peak_megabytes()
    latencies = [float(line) for line in log.read_text().split()]

    report.heading(f"Soak: {sent.seconds:.0f} s at {RATE} requests a second, `{' '.join(limits)}`")
    limit = megabytes(size.soak_megabytes)
    report.compare("all files at their largest", megabytes(max(disk)), "the limit", limit, 1.1)
    report.measure("peak memory", megabytes(peak), MEMORY_MEGABYTES)
    for name, values, summary, unit, most in (
        ("mean size", disk, statistics.fmean, "MB", 1.1),
        ("mean memory", memory, statistics.fmean, "MB", 1.1),
        ("99% of acknowledgements", latencies, _p99, "ms", 1.5),
    ):
        middle, last = (Quantity(summary(part), unit) for part in _later_thirds(values))
        report.compare(f"{name} in the last third", last, "middle third", middle, most)
    report.measure("the slowest acknowledgement", Quantity(sent.max_ms, "ms"), 1000)
    report.measure("retries", Quantity(sent.retries))
    report.measure("CPU, of one core", Quantity(100 * sent.server_cpu_seconds / sent.seconds, "%"))
    store.run("check")
    store.remove()


def overload(bench: Bench) -> None:
    """1,000 connections at twice the rate that can be stored"""
    workload = bench.fleet("hosts", 2 * bench.size.fleet_seconds, "--end", int(time.time()))
    calm, pressed = Store(bench.scratch()), Store(bench.scratch())
    with Server(calm) as server:
        top = workload.send(server)
    rate = 2 * top.requests / top.seconds
    crowd: list[Argument] = ["--connections", CONNECTIONS, "--in-flight", CONNECTIONS]
    with Server(pressed) as server:
        sent = workload.send(server, *crowd, "--rate", rate, "--retries", 1000)
        peak = server.peak_megabytes()
    if pressed.count_samples() != calm.count_samples():
        raise Failure("under overload, the store holds other samples than were acknowledged")

    report = bench.report
    report.heading(f"Overload: {CONNECTIONS:,} connections, {rate:.0f} requests a second")
    report.measure("peak memory", megabytes(peak), DEFAULT_MEMORY_MEGABYTES)
    report.measure("retries for each request", Quantity(sent.retries / sent.requests))
    took, unhurried = Quantity(sent.seconds, "s"), Quantity(top.seconds, "s")
    report.compare("time until all is stored once", took, "8 at a time", unhurried)
    calm.remove()
    pressed.remove()
