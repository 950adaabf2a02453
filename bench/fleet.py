#!/usr/bin/python3
"""Ships 7 minutes of 20 hosts to a ClickHouse that you run, and times queries on it.

It needs a release build. It makes a database of its own, and drops it afterwards.
"""

import argparse
import base64
import os
import tempfile
import time
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

from driver.process import median_seconds, run, seconds_of
from driver.product import BINARY, Server, Store


def ask(url: str, query: str) -> str:
    parts = urlsplit(url)
    user = unquote(f"{parts.username or 'default'}:{parts.password or ''}")
    headers = {"Authorization": f"Basic {base64.b64encode(user.encode()).decode()}"}
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    with urlopen(Request(address, query.encode(), headers)) as reply:
        return str(reply.read().decode().strip())


def ship(server: Server, samples: int) -> None:
    began, cpu = time.perf_counter(), server.cpu_seconds()
    while server.metric("profstore_clickhouse_samples_total") < samples:
        if server.metric("profstore_clickhouse_failures_total"):
            raise server.failure("shipping failed")
        time.sleep(0.1)
    print(f"| shipping, samples a second | {samples / (time.perf_counter() - began):,.0f} |")
    print(f"| the node's CPU, µs a sample | {(server.cpu_seconds() - cpu) / samples * 1e6:.1f} |")


def weigh(url: str, database: str, samples: int) -> None:
    tables = f"FROM system.parts WHERE active AND database = '{database}'"
    for table in ask(url, f"SELECT DISTINCT table {tables}").split():
        ask(url, f"OPTIMIZE TABLE {database}.{table} FINAL")
    for name, condition in [("profiles", "="), ("the dictionary", "!=")]:
        size = int(
            ask(url, f"SELECT sum(bytes_on_disk) {tables} AND table {condition} '_profiles'")
        )
        print(f"| bytes a sample: {name} | {size / samples:.1f} |")


def time_query(server: Server, store: Store, name: str, report: str, **options: object) -> None:
    def answer(repeat: int) -> None:
        server.answer(report, options | {"from": store.seconds.start - repeat - 1})

    first = seconds_of(lambda: answer(-1))
    again = median_seconds(answer)
    print(f"| {name}, ms: first, then again | {first * 1e3:,.0f}, {again * 1e3:,.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="of one ClickHouse server's HTTP port")
    url, database = parser.parse_args().url, f"profstore_bench_{os.getpid()}"
    with tempfile.TemporaryDirectory() as folder:
        store, requests = Store(Path(folder) / "store"), Path(folder) / "hosts.otlp"
        run(
            BINARY.with_name("profstore-bench"),
            "generate",
            "--seconds",
            "420",
            "--output",
            requests,
        )
        store.run("import", requests)
        samples = store.count_samples()
        print(f"| ClickHouse {ask(url, 'SELECT version()')}, {samples:,} samples | |\n|---|---|")
        try:
            with Server(store, "--clickhouse", url, "--clickhouse-database", database) as server:
                ship(server, samples)
                weigh(url, database, samples)
                time_query(server, store, "top table, one service", "top", select=store.selector)
                time_query(server, store, "flame graph, one service", "tree", select=store.selector)
                time_query(server, store, "top table, all services", "top")
                time_query(server, store, "timeline by service", "timeline", by="service_name")
        finally:
            ask(url, f"DROP DATABASE IF EXISTS {database}")


if __name__ == "__main__":
    main()
