"""What it costs to store a workload: CPU, disk and memory, and the same for each transport."""

import statistics
from dataclasses import dataclass

from driver.bench import Bench
from driver.collector import Collector
from driver.process import Argument
from driver.product import Server, Store
from driver.report import Quantity, megabytes, microseconds
from driver.workload import USUAL_TRANSPORT, Certificate, Sent, Transport, Workload


@dataclass(frozen=True)
class Cost:
    sent: Sent
    samples: int
    cpu_seconds: float  # from start to exit, so that deferred work counts
    writer_cpu_seconds: float
    peak_megabytes: float
    disk_bytes: int


def _store_once(bench: Bench, workload: Workload, transport: Transport = USUAL_TRANSPORT) -> Cost:
    store = Store(bench.scratch())
    tls = transport.tls
    options: list[Argument] = ["--tls-cert", tls.chain, "--tls-key", tls.key] if tls else []
    with Server(store, *options) as server:
        sent = workload.send(server, transport=transport)
        writer = 0 if tls else server.metric("profstore_writer_cpu_seconds_total")
        peak = server.peak_megabytes()
        cpu = server.stop().cpu_seconds
    disk = store.disk_bytes()
    cost = Cost(sent, store.count_samples(), cpu, writer, peak, disk)
    store.remove()
    return cost


def _one_workload(bench: Bench, workload: Workload) -> None:
    # In turns, so that a change in the machine's speed affects both alike.
    turns = [
        (_store_once(bench, workload), bench.discarding_cpu(workload))
        for _ in range(bench.size.ingest_repeats)
    ]
    cost = sorted((ours for ours, _ in turns), key=lambda ours: ours.cpu_seconds)[len(turns) // 2]
    discarding = statistics.median(theirs for _, theirs in turns)
    with bench.clickhouse(workload) as (clickhouse, clickhouse_cpu):
        clickhouse.expect_samples(cost.samples)
        clickhouse_bytes = clickhouse.disk_bytes()

    def each(seconds: float) -> Quantity:
        return microseconds(seconds / cost.samples)

    report, name = bench.report, workload.name
    report.heading(f"Ingest of `{name}`: {cost.samples:,} samples")
    cpu = each(cost.cpu_seconds)
    report.compare(f"{name}: CPU a sample", cpu, "discarding", each(discarding), 0.75)
    report.compare(f"{name}: CPU a sample", cpu, "ClickHouse", each(clickhouse_cpu))
    report.compare(
        f"{name}: disk a sample",
        Quantity(cost.disk_bytes / cost.samples, "B"),
        "ClickHouse",
        Quantity(clickhouse_bytes / cost.samples, "B"),
        0.9 if name == "idle" else 0.5,
    )
    peak = max(ours.peak_megabytes for ours, _ in turns)
    report.measure(f"{name}: peak memory", megabytes(peak), 256)
    share = Quantity(100 * cost.writer_cpu_seconds / cost.cpu_seconds, "%")
    report.measure(f"{name}: the writer's share of CPU", share)
    report.measure(f"{name}: samples a second", Quantity(cost.samples / cost.sent.seconds))
    client = each(cost.sent.client_cpu_seconds)
    report.measure(f"{name}: the load client's CPU a sample", client)


def ingest(bench: Bench) -> None:
    """CPU, disk and memory for each workload, beside a discarding Collector and ClickHouse"""
    for workload in bench.workloads:
        _one_workload(bench, workload)


def _as_json(bench: Bench, workload: Workload) -> Workload:
    """The same requests, as a Collector writes them in JSON."""
    lines = bench.scratch() / "lines.json"
    with Collector(bench.collector, {"file": {"path": str(lines)}}) as collector:
        workload.send(collector)
    with lines.open("rb") as requests:
        return Workload.of_requests(lines.with_name("json.otlp"), requests)


def transports(bench: Bench) -> None:
    """Ingest CPU by protocol, compression and size of request"""
    seconds = bench.size.transport_seconds
    hosts = bench.fleet("hosts", seconds)
    tls = Certificate.create(bench.scratch())
    plain = Transport("none")

    def row(
        name: str, workload: Workload, ours: Transport, theirs: Transport | None = None
    ) -> None:
        cost = _store_once(bench, workload, ours)
        discarding = bench.discarding_cpu(workload, theirs or ours)
        bench.report.compare(
            name,
            microseconds(cost.cpu_seconds / cost.samples),
            "discarding, uncompressed" if theirs else "discarding",
            microseconds(discarding / cost.samples),
        )

    bench.report.heading("Ingest CPU a sample, by transport")
    row("gRPC, gzip", hosts, USUAL_TRANSPORT)
    row("gRPC, uncompressed", hosts, plain)
    # The Collector has no deflate over gRPC, and the load client cannot name the other two to it.
    for encoding in ("deflate", "zstd", "snappy"):
        row(f"gRPC, {encoding}", hosts, Transport(encoding), plain)
    row("gRPC, gzip, TLS", hosts, Transport(tls=tls))
    row("HTTP protobuf, gzip", hosts, Transport(http=True))
    row("HTTP protobuf, zstd", hosts, Transport("zstd", http=True))
    row("HTTP protobuf, gzip, TLS", hosts, Transport(http=True, tls=tls))
    row("HTTP JSON, gzip", _as_json(bench, hosts), Transport(http=True, json=True))
    single = bench.fleet("sdk", 50 * seconds, "--events", 1)
    row("gRPC, gzip, one sample a request", single, USUAL_TRANSPORT)
    tenfold = bench.fleet("hosts", seconds, "--senders", 2, "--events", 1500)
    row("gRPC, gzip, requests of ten times the size", tenfold, USUAL_TRANSPORT)
