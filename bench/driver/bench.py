"""What the sections share: the size of the run, its workloads, and stores filled with them."""

import itertools
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from driver.clickhouse import ClickHouse
from driver.collector import DISCARD, Collector
from driver.process import ROOT, Argument, run, say
from driver.product import Server, Store
from driver.report import Report
from driver.workload import USUAL_TRANSPORT, Transport, Workload

SENDERS = {"hosts": 20, "sdk": 24, "idle": 20}


@dataclass(frozen=True)
class Size:
    fleet_seconds: int  # of each shape, in ingest and queries
    ingest_repeats: int
    recording_seconds: int  # of each real program
    day_seconds: int
    transport_seconds: int  # of hosts, for each transport
    job_seconds: int  # of hosts; jobs also run on ten times as much
    cookbook_seconds: int
    pace_seconds: int  # how long the small server is watched
    scale_recent_seconds: int  # "the last 15 minutes"
    latency_seconds: int
    soak_seconds: int
    soak_megabytes: int
    processes: int  # short-lived ones; the other stores of that section follow from it


SIZES = {
    "quick": Size(
        fleet_seconds=60,
        ingest_repeats=1,
        recording_seconds=20,
        day_seconds=8640,
        transport_seconds=15,
        job_seconds=10,
        cookbook_seconds=5,
        pace_seconds=10,
        scale_recent_seconds=60,
        latency_seconds=5,
        soak_seconds=20,
        soak_megabytes=20,
        processes=50_000,
    ),
    "large": Size(
        fleet_seconds=420,
        ingest_repeats=3,
        recording_seconds=60,
        day_seconds=86400,
        transport_seconds=60,
        job_seconds=420,
        cookbook_seconds=40,
        pace_seconds=60,
        scale_recent_seconds=900,
        latency_seconds=20,
        soak_seconds=120,
        soak_megabytes=100,
        processes=400_000,
    ),
}


class Bench:
    def __init__(self, size: Size, folder: Path, inputs: list[Path], kept: Path | None) -> None:
        self.size = size
        self.folder = folder
        self.kept = kept or folder
        self.report = Report()
        self.inputs = [Workload.adopt(file, folder) for file in inputs]
        self._numbers = itertools.count()
        self._fleets: dict[tuple[Argument, ...], Workload] = {}
        self._stores: dict[Path, Store] = {}
        self._clickhouse_cpu: dict[Path, float] = {}

    def scratch(self) -> Path:
        """A new, empty folder."""
        folder = self.folder / str(next(self._numbers))
        folder.mkdir()
        return folder

    @cached_property
    def collector(self) -> Path:
        say("Building the Collector, unless it is cached")
        return Path(
            run(ROOT / "tests/suites/interop/collector/build", "clickhouse").output.decode().strip()
        )

    def discarding_cpu(self, workload: Workload, transport: Transport = USUAL_TRANSPORT) -> float:
        """What a Collector spends to receive the workload, without its start and stop."""
        with Collector(self.collector, DISCARD, transport.tls) as collector:
            return workload.send(collector, transport=transport).server_cpu_seconds

    def fleet(self, shape: str, seconds: int, *options: Argument) -> Workload:
        """The requests of a generated fleet, up to now."""
        key = (shape, seconds, *options)
        if key not in self._fleets:
            fleet: list[Argument] = ["--shape", shape, "--senders", SENDERS[shape]]
            fleet += ["--seconds", seconds, "--end", int(time.time()), *options]
            self._fleets[key] = Workload.generate(self.scratch() / f"{shape}.otlp", *fleet)
        return self._fleets[key]

    @property
    def workloads(self) -> list[Workload]:
        """The user's files, else the three shapes."""
        return self.inputs or [self.fleet(shape, self.size.fleet_seconds) for shape in SENDERS]

    def fill(self, workload: Workload) -> Store:
        store = Store(self.scratch())
        with Server(store) as server:
            workload.send(server, transport=Transport("none"))
        return store

    def store(self, workload: Workload) -> Store:
        """Shared between sections, which must not change it."""
        if workload.path not in self._stores:
            self._stores[workload.path] = self.fill(workload)
        return self._stores[workload.path]

    @contextmanager
    def clickhouse(self, workload: Workload) -> Iterator[tuple[ClickHouse, float]]:
        """ClickHouse with the workload in it, and the CPU seconds that it took to get there."""
        with closing(ClickHouse(workload.path.with_suffix(".clickhouse"))) as peer:
            if workload.path not in self._clickhouse_cpu:
                say(f"Loading {workload.name} into ClickHouse")
                self._clickhouse_cpu[workload.path] = peer.load(self.collector, workload)
            yield peer, self._clickhouse_cpu[workload.path]
