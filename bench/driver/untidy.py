"""What real stores fill up with: short-lived processes, wrong clocks and request ids."""

import hashlib
import struct
from collections.abc import Iterator, Mapping

SECOND = 10**9
MINUTE, DAY = 60 * SECOND, 86400 * SECOND
NOON = 1_767_268_800 * SECOND
TICK = SECOND // 100
THREADS = 8

Attributes = Mapping[str, str | int]


def _varint(number: int) -> bytes:
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number])


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _any_value(value: str | int) -> bytes:
    return _field(3 if isinstance(value, int) else 1, value)


class Request:
    """An OTLP request of CPU profiles, in which each stack is `main` and one more function."""

    LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS = 2, 3, 4, 5, 6, 7

    def __init__(self) -> None:
        self._tables: dict[int, dict[bytes, int]] = {number: {b"": 0} for number in range(1, 8)}
        self._resources: list[bytes] = []
        self._stacks: dict[str, bytes] = {}
        self._headers: dict[tuple[str, str], bytes] = {}

    def _intern(self, table: int, entry: bytes) -> int:
        return self._tables[table].setdefault(entry, len(self._tables[table]))

    def _string(self, text: str) -> int:
        return self._intern(self.STRINGS, text.encode())

    def _location(self, name: str) -> bytes:
        function = self._intern(self.FUNCTIONS, _field(1, self._string(name)))
        return _varint(self._intern(self.LOCATIONS, _field(3, _field(1, function))))

    def _type(self, name: str, unit: str) -> bytes:
        return _field(1, self._string(name)) + _field(2, self._string(unit))

    def sample(self, leaf: str, attributes: Attributes, trace: int = 0) -> bytes:
        if leaf not in self._stacks:
            stack = _field(1, self._location(leaf) + self._location("main"))
            self._stacks[leaf] = _field(1, self._intern(self.STACKS, stack))
        entries = (
            _field(1, self._string(key)) + _field(2, _any_value(value))
            for key, value in attributes.items()
        )
        indices = b"".join(_varint(self._intern(self.ATTRIBUTES, entry)) for entry in entries)
        sample = self._stacks[leaf] + _field(2, indices)
        if trace:
            link = _field(1, trace.to_bytes(16)) + _field(2, trace.to_bytes(8))
            sample += _field(3, self._intern(self.LINKS, link))
        return _field(2, sample + _field(4, b"\1"))

    def add(
        self,
        resource: Attributes,
        samples: bytes,
        time: int,
        sample_type: tuple[str, str] = ("samples", "count"),
        profile_id: int = 0,
    ) -> "Request":
        if sample_type not in self._headers:
            period = _field(5, self._type("cpu", "nanoseconds")) + _field(6, TICK)
            header = _field(1, self._type(*sample_type)) + _field(4, 10 * SECOND) + period
            self._headers[sample_type] = header
        profile = self._headers[sample_type] + samples + b"\x19" + struct.pack("<Q", time)
        if profile_id:
            profile += _field(7, profile_id.to_bytes(16))
        pairs = b"".join(
            _field(1, _field(1, key) + _field(2, _any_value(value)))
            for key, value in resource.items()
        )
        self._resources.append(_field(1, _field(1, pairs) + _field(2, _field(2, profile))))
        return self

    def __bytes__(self) -> bytes:
        tables = (_field(n, entry) for n, table in self._tables.items() for entry in table)
        return b"".join(self._resources) + _field(2, b"".join(tables))


def processes(count: int, wrong_clock: bool = False) -> Iterator[bytes]:
    """500 new processes every 15 minutes up to NOON, in 100 services and with four to a pod. The
    service `tiny` has 10 profiles, spread over that time."""
    requests = count // 500
    for number in range(requests):
        request, time = Request(), NOON - (requests - number) * 15 * MINUTE
        samples = b"".join(request.sample(f"f{n}", {"thread.name": "worker"}) for n in range(3))
        for pid in range(500 * number, 500 * number + 500):
            pod = pid // 4
            container = hashlib.sha256(b"%d" % pod).hexdigest()
            resource: Attributes = {
                "service.name": f"service-{pod % 100}",
                "host.name": f"host-{pid % 50}",
                "process.pid": pid,
                "process.executable.name": "server",
                "container.id": container,
                "k8s.pod.name": container[:10],
                "k8s.pod.uid": container[:36],
                "k8s.namespace.name": f"namespace-{pod % 10}",
            }
            request.add(resource, samples, time)
        if number * 10 // requests != (number + 1) * 10 // requests:
            request.add({"service.name": "tiny"}, samples, time)
        if wrong_clock:
            request.add({"service.name": "ahead"}, samples, time + 365 * DAY)
        yield bytes(request)


def request_ids(count: int) -> Iterator[bytes]:
    """Samples of the service `api` up to NOON, 500 a second, each with its own request id."""
    for first in range(0, count, 5000):
        request = Request()
        samples = b"".join(
            request.sample(
                f"f{n % 50}", {"thread.name": f"worker-{n % THREADS}", "request.id": f"{n:032x}"}
            )
            for n in range(first, first + 5000)
        )
        time = NOON - (count - first) // 500 * SECOND
        yield bytes(request.add({"service.name": "api"}, samples, time))


def odd_keys(count: int) -> Iterator[bytes]:
    """Samples of the service `odd`, each with a key of its own, of which one is long."""
    request = Request()
    keys = ["k" * 257, *(f"key-{n}" for n in range(count))]
    samples = b"".join(request.sample("f", {key: "value"}) for key in keys)
    yield bytes(request.add({"service.name": "odd"}, samples, NOON - MINUTE))


def old_profiles(count: int) -> Iterator[bytes]:
    """One a second, up to a day before NOON. Every tenth is in a trace and has that as its id,
    and those count from 1."""
    for first in range(0, count, 5000):
        request = Request()
        untraced = request.sample("f", {})
        for n in range(first, min(first + 5000, count)):
            trace = 0 if n % 10 else n // 10 + 1
            samples = request.sample("f", {}, trace) if trace else untraced
            time = NOON - DAY - (count - n) * SECOND
            request.add({"service.name": "old"}, samples, time, profile_id=trace)
        yield bytes(request)


def go_profiles(count: int) -> Iterator[bytes]:
    """From NOON on. Go sends each CPU profile under two sample types."""
    for n in range(count):
        request = Request()
        for sample_type in ("samples", "count"), ("cpu", "nanoseconds"):
            samples = request.sample("f", {})
            request.add({"service.name": "go"}, samples, NOON + n * 10 * SECOND, sample_type)
        yield bytes(request)
