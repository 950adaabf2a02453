"""An OpenTelemetry Collector. One that discards what it receives is the measure of ingest CPU."""

import json
import socket
import time
from pathlib import Path

from driver.process import Daemon
from driver.workload import Certificate

DISCARD: dict[str, object] = {"nop": {}}


def _free_addresses() -> tuple[str, str]:
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        return f"127.0.0.1:{one.getsockname()[1]}", f"127.0.0.1:{two.getsockname()[1]}"


class Collector(Daemon):
    def __init__(
        self, binary: Path, exporters: dict[str, object], tls: Certificate | None = None
    ) -> None:
        self.grpc, self.http = _free_addresses()
        secure = {"tls": {"cert_file": str(tls.chain), "key_file": str(tls.key)}} if tls else {}
        protocols = {
            "grpc": {"endpoint": self.grpc, "max_recv_msg_size_mib": 64, **secure},
            "http": {"endpoint": self.http, "max_request_body_size": 64 << 20, **secure},
        }
        pipeline = {"receivers": ["otlp"], "exporters": list(exporters)}
        settings = {
            "receivers": {"otlp": {"protocols": protocols}},
            "exporters": exporters,
            "service": {
                "pipelines": {"profiles": pipeline},
                "telemetry": {"logs": {"level": "error"}, "metrics": {"level": "none"}},
            },
        }
        gate = "--feature-gates=service.profilesSupport"
        super().__init__(binary, gate, f"--config=yaml:{json.dumps(settings)}")
        for address in (self.grpc, self.http):
            self._await(address)

    def _await(self, address: str) -> None:
        host, port = address.split(":")
        deadline = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                socket.create_connection((host, int(port))).close()
                return
            except ConnectionRefusedError:
                time.sleep(0.02)
        self.kill()
        raise self.failure("the Collector did not start")
