"""A small installation: what the server takes at rest, and writes at a real fleet's pace."""

import time

from driver.bench import SENDERS, Bench
from driver.process import MEGABYTE
from driver.product import Server
from driver.report import Quantity, megabytes

REPORT_SECONDS = 5  # how often a host reports


def small(bench: Bench) -> None:
    """Idle memory and CPU, and bytes written with 20 hosts at their real pace"""
    report, seconds = bench.report, bench.size.pace_seconds
    history = bench.fleet("hosts", bench.size.fleet_seconds, "--end", int(time.time()) - seconds)
    store = bench.fill(history)
    before = store.disk_bytes()
    live = bench.fleet("hosts", seconds, "--end", int(time.time()) + REPORT_SECONDS)

    report.heading(f"A small server, on a store of {before / MEGABYTE:.0f} MB")
    with Server(store) as server:
        time.sleep(2)  # work that follows the start is not idleness
        began = server.cpu_seconds()
        time.sleep(seconds / 4)
        idle = (server.cpu_seconds() - began) / (seconds / 4)
        report.measure("idle memory", megabytes(server.resident_megabytes()), 40)
        report.measure("idle CPU, of one core", Quantity(100 * idle, "%"), 0.1)

        sent = live.send(server, "--rate", SENDERS["hosts"] / REPORT_SECONDS)
        share = Quantity(100 * sent.server_cpu_seconds / sent.seconds, "%")
        report.measure("20 hosts: CPU, of one core", share)
        report.measure("20 hosts: memory", megabytes(server.resident_megabytes()))
        report.measure("20 hosts: 99% of acknowledgements", Quantity(sent.p99_ms, "ms"))
        written = server.stop().written_bytes  # with the last checkpoint
    grown = megabytes((store.disk_bytes() - before) / MEGABYTE)
    report.compare("20 hosts: written", megabytes(written / MEGABYTE), "growth", grown, 10)
