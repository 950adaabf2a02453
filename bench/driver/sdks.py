"""Real profiles, recorded as the benchmark runs, and sent to /ingest as a fleet's SDKs would."""

import gzip
import http.client
import platform
import threading
import time
import zipfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from driver.bench import Bench
from driver.process import ROOT, Failure, run, say
from driver.product import Server, Store
from driver.report import Quantity, megabytes, microseconds, milliseconds

UPLOAD_SECONDS = 10
FLEETS = (4, 40)


@dataclass(frozen=True)
class Upload:
    parameters: dict[str, str]
    content_type: str
    body: bytes


def _record_go(bench: Bench) -> list[Upload]:
    """CPU and heap profiles, as the Go SDK sends them by default."""
    program = bench.scratch() / "typecheck"
    run("go", "build", "-C", ROOT / "tests/suites/pyroscope/go", "-o", program, "./typecheck")
    uploads: list[Upload] = []

    class Recorder(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            parameters = dict(parse_qsl(urlsplit(self.path).query))
            uploads.append(Upload(parameters, self.headers["Content-Type"], body))
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Recorder) as recorder:
        threading.Thread(target=recorder.serve_forever).start()
        try:
            url = f"http://127.0.0.1:{recorder.server_port}"
            run(program, url, UPLOAD_SECONDS, bench.size.recording_seconds + 1)
        finally:
            recorder.shutdown()
    return uploads


def _async_profiler(folder: Path) -> str:
    fetch = 'source "$0/scripts/lib.sh"; need_java; fetch_jars "$1" "$CACHE/jars"; echo "$CACHE"'
    found = run("bash", "-c", fetch, ROOT, ROOT / "tests/suites/interop/java/pom.xml")
    cache = Path(found.output.decode().splitlines()[-1])
    system = {"x86_64": "linux-x64", "aarch64": "linux-arm64"}[platform.machine()]
    with zipfile.ZipFile(cache / "jars" / "async-profiler-4.5.jar") as jar:
        return jar.extract(f"{system}/libasyncProfiler.so", folder)


def _record_java(bench: Bench) -> list[Upload]:
    """CPU, allocations and locks in JFR, which is what the Java SDK has async-profiler write."""
    folder = bench.scratch()
    events = "event=itimer,interval=10ms,alloc=512k,lock=10ms"
    options = f"start,{events},jfr,loop={UPLOAD_SECONDS}s,file={folder}/%n.jfr"
    source = Path(__file__).parent / "programs" / "Compile.java"
    agent = f"-agentpath:{_async_profiler(folder)}={options}"
    began = int(time.time())
    run("java", agent, source, bench.size.recording_seconds - 1, folder, source)
    uploads = []
    for n, file in enumerate(sorted(folder.glob("*.jfr"), key=lambda file: int(file.stem))):
        start = began + n * UPLOAD_SECONDS
        parameters = {"from": str(start), "until": str(start + UPLOAD_SECONDS), "format": "jfr"}
        parameters |= {"spyName": "javaspy", "sampleRate": "100"}
        body = gzip.compress(file.read_bytes())
        uploads.append(Upload(parameters, "application/octet-stream", body))
    return uploads


def _send(server: Server, uploads: list[Upload], pods: int) -> None:
    with closing(http.client.HTTPConnection(server.http)) as connection:
        for upload in uploads:
            for pod in range(pods):
                query = urlencode(upload.parameters | {"name": f"shop{{pod=shop-{pod}}}"})
                headers = {"Content-Type": upload.content_type}
                connection.request("POST", f"/ingest?{query}", upload.body, headers)
                response = connection.getresponse()
                body = response.read()
                if response.status != 200:
                    raise Failure(f"POST /ingest: {response.status} {body[:500]!r}")


def _fleet(bench: Bench, name: str, uploads: list[Upload], pods: int) -> None:
    store, report = Store(bench.scratch()), bench.report
    with Server(store) as server:
        began = server.cpu_seconds()
        _send(server, uploads, pods)
        spent = server.cpu_seconds() - began
        questions = {
            kind: server.cpu_seconds_of("tree", {"type": kind}) for kind in ("cpu", "alloc")
        }
        peak = server.peak_megabytes()
    samples, size = store.count_samples(), store.disk_bytes()
    report.heading(f"{name}, {pods} pods: {samples:,} samples")
    report.measure("CPU an upload", milliseconds(spent / pods / len(uploads)))
    report.measure("CPU a sample", microseconds(spent / samples))
    report.measure("disk a sample", Quantity(size / samples, "B"))
    for kind, seconds in questions.items():
        report.measure(f"CPU of a flame graph of `{kind}`", milliseconds(seconds))
    report.measure("peak memory", megabytes(peak), 256)
    store.remove()


def sdks(bench: Bench) -> None:
    """Real Go and Java profiles through /ingest, from two fleets ten times apart"""
    recorders: dict[str, Callable[[Bench], list[Upload]]] = {
        "Go SDK, CPU and heap": _record_go,
        "Java, JFR": _record_java,
    }
    for name, record in recorders.items():
        say(f"Recording for {bench.size.recording_seconds} s: {name}")
        uploads = record(bench)
        if not uploads:
            raise Failure(f"{name}: nothing was recorded")
        for pods in FLEETS:
            _fleet(bench, name, uploads, pods)
