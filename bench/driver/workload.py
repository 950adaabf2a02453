"""Files of requests, and the load client that sends them."""

import gzip
import json
import os
import shutil
import struct
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from driver.process import ROOT, Argument, Daemon, Failure, run

TOOL = Path(os.environ.get("PROFSTORE_BENCH", ROOT / "build" / "profstore-bench"))


@dataclass(frozen=True)
class Certificate:
    chain: Path
    key: Path

    @staticmethod
    def create(folder: Path) -> "Certificate":
        made = Certificate(folder / "certificate.pem", folder / "key.pem")
        subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        run("openssl", "req", "-x509", *key, *subject, "-keyout", made.key, "-out", made.chain)
        return made


@dataclass(frozen=True)
class Transport:
    """The default is what a Collector does by default."""

    encoding: str = "gzip"
    http: bool = False
    json: bool = False
    tls: Certificate | None = None

    def arguments(self, server: Daemon) -> list[Argument]:
        return [
            *(["--http", server.http] if self.http else ["--grpc", server.grpc]),
            *["--encoding", self.encoding],
            *(["--json"] if self.json else []),
            *(["--ca", str(self.tls.chain)] if self.tls else []),
        ]


USUAL_TRANSPORT = Transport()


@dataclass(frozen=True)
class Sent:
    requests: int
    retries: int
    seconds: float
    p99_ms: float
    max_ms: float
    client_cpu_seconds: float
    server_cpu_seconds: float


def _send(server: Daemon, arguments: Sequence[Argument], source: int | None = None) -> Sent:
    before = server.cpu_seconds()
    outcome = run(TOOL, "send", *arguments, stdin=source)
    spent = server.cpu_seconds() - before
    found = json.loads(outcome.output)
    return Sent(
        **{key: found[key] for key in ("requests", "retries", "seconds", "p99_ms", "max_ms")},
        client_cpu_seconds=outcome.cpu_seconds,
        server_cpu_seconds=spent,
    )


def stream(server: Daemon, fleet: Sequence[Argument], *options: Argument) -> Sent:
    """Sends straight from the generator, uncompressed: for more than should be kept on disk."""
    command = [str(word) for word in (TOOL, "generate", *fleet)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as generator:
        assert generator.stdout
        arguments = [*Transport("none").arguments(server), *options, "-"]
        sent = _send(server, arguments, generator.stdout.fileno())
    if generator.returncode:
        raise Failure(f"{' '.join(command)} failed")
    return sent


class Workload:
    """Length-prefixed requests. Compressed copies are made once, beside the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.stem

    @staticmethod
    def generate(path: Path, *fleet: Argument) -> "Workload":
        run(TOOL, "generate", *fleet, "--output", path)
        return Workload(path)

    @staticmethod
    def of_requests(path: Path, requests: Iterable[bytes]) -> "Workload":
        with path.open("wb") as file:
            for request in requests:
                file.write(struct.pack(">I", len(request)) + request)
        return Workload(path)

    @staticmethod
    def adopt(source: Path, folder: Path) -> "Workload":
        """Takes a file of the user's: `.pb` is one bare request, and `.gz` is undone."""
        path = folder / f"{Path(source.name.removesuffix('.gz')).stem}.otlp"
        if source.suffix != ".gz" and source.suffix != ".pb":
            path.symlink_to(source.resolve())
            return Workload(path)
        with gzip.open(source) if source.suffix == ".gz" else source.open("rb") as data:
            if ".pb" in source.suffixes:
                return Workload.of_requests(path, [data.read()])
            with path.open("wb") as file:
                shutil.copyfileobj(data, file)
        return Workload(path)

    def encoded(self, encoding: str) -> Path:
        if encoding == "none":
            return self.path
        copy = self.path.with_suffix(f".{encoding}")
        if not copy.exists():
            run(TOOL, "compress", "--encoding", encoding, "--output", copy, self.path)
        return copy

    def send(
        self, server: Daemon, *options: Argument, transport: Transport = USUAL_TRANSPORT
    ) -> Sent:
        """Raises Failure unless every request is acknowledged whole."""
        file = self.encoded(transport.encoding)
        return _send(server, [*transport.arguments(server), *options, file])
