"""Writes small JFR chunks, for cases that a real profiler does not give on demand.
tests/suites/profilers has the real ones."""

import struct
from collections import defaultdict

from support.model import NOON, SECOND

TICKS_A_SECOND = 10**6
START_TICKS = 5000

# A field is NAME:TYPE. A star marks a constant, and brackets an array.
EVENT = "startTime:long eventThread:*Thread stackTrace:*StackTrace"
SAMPLE = "startTime:long sampledThread:*Thread stackTrace:*StackTrace state:*ThreadState"
TYPES = {
    **dict.fromkeys(["boolean", "int", "long", "float", "java.lang.String"], ""),
    "java.lang.Thread": "osName:String osThreadId:long javaName:String",
    "java.lang.Class": "name:*Symbol",
    "jdk.types.Symbol": "string:String",
    "jdk.types.FrameType": "description:String",
    "jdk.types.ThreadState": "name:String",
    "jdk.types.Method": "type:*Class name:*Symbol",
    "jdk.types.StackFrame": "method:*Method lineNumber:int type:*FrameType",
    "jdk.types.StackTrace": "truncated:boolean frames:[StackFrame",
    "jdk.ActiveSetting": "startTime:long id:long name:String value:String",
    "jdk.JVMInformation": "startTime:long jvmName:String javaArguments:String pid:long",
    "jdk.CPULoad": "startTime:long jvmUser:float",
    "jdk.ExecutionSample": SAMPLE + " contextId:long spanId:long",
    "jdk.NativeMethodSample": SAMPLE,
    "jdk.CPUTimeSample": EVENT + " samplingPeriod:long",
    "jdk.ObjectAllocationInNewTLAB": EVENT + " objectClass:*Class tlabSize:long",
    "jdk.ObjectAllocationOutsideTLAB": EVENT + " objectClass:*Class allocationSize:long",
    "jdk.ObjectAllocationSample": EVENT + " objectClass:*Class weight:long",
    "jdk.ThreadPark": EVENT + " duration:long parkedClass:*Class",
    "profiler.WallClockSample": SAMPLE + " samples:int timeSpan:long",
    "profiler.LiveObject": EVENT + " objectClass:*Class allocationSize:long",
}
IDS = {name.split(".")[-1]: number for number, name in enumerate(TYPES, 2)}
FIELDS = {
    name.split(".")[-1]: [field.split(":") for field in fields.split()]
    for name, fields in TYPES.items()
}


def varint(number):
    number &= 2**64 - 1
    out = b""
    while number > 0x7F and len(out) < 8:
        out, number = out + bytes([number & 0x7F | 0x80]), number >> 7
    return out + bytes([number])


def listed(items):
    return varint(len(items)) + b"".join(items)


def string(text):
    """In each of the three encodings, as its characters allow."""
    if text.isascii():
        return b"\3" + varint(len(text)) + text.encode()
    if max(text) <= "\xff":
        return b"\5" + varint(len(text)) + text.encode("latin-1")
    units = struct.iter_unpack(">H", text.encode("utf-16-be"))
    return b"\4" + listed([varint(unit) for (unit,) in units])


def event(type_id, body):
    body = varint(type_id) + body
    size = len(body) + 4
    return bytes([size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14 | 0x80, 0]) + body


def metadata():
    strings = {}

    def element(tag, children=(), **attributes):
        words = [tag, *(str(word) for pair in attributes.items() for word in pair)]
        first, *rest = (varint(strings.setdefault(word, len(strings))) for word in words)
        return first + varint(len(attributes)) + b"".join(rest) + listed(children)

    def field(name, kind):
        marks = {"*": {"constantPool": "true"}, "[": {"dimension": 1}}.get(kind[0], {})
        return element("field", name=name, **{"class": IDS[kind.lstrip("*[")]}, **marks)

    classes = [
        element("class", [field(*one) for one in FIELDS[short]], name=name, id=IDS[short])
        for name, short in zip(TYPES, IDS, strict=True)
    ]
    root = element("root", [element("metadata", classes)])
    return event(0, bytes(3) + listed(list(map(string, strings))) + root)


def stack(*frames, truncated=False):
    """From the root. A frame is "CLASS.METHOD", or that, its line and its type."""
    frames = [(frame, 0, "JIT compiled") if isinstance(frame, str) else frame for frame in frames]
    return truncated, tuple((tuple(name.rsplit(".", 1)), *rest) for name, *rest in reversed(frames))


class Chunk:
    def __init__(self, start=NOON, duration=10 * SECOND, async_profiler=False):
        self.start, self.duration = start, duration
        self.events, self.pools = [], defaultdict(dict)
        if async_profiler:
            self.encode("*FrameType", "Kernel")

    def encode(self, kind, value):
        """A record's value is a tuple of its fields', or the value of its only one."""
        if kind[0] == "*":
            pool = self.pools[kind[1:]]
            if value and value not in pool:
                encoded = self.encode(kind[1:], value)
                pool[value] = len(pool) + 1, encoded
            return varint(pool[value][0] if value else 0)
        if kind[0] == "[":
            return listed([self.encode(kind[1:], item) for item in value])
        if fields := FIELDS[kind]:
            values = value if isinstance(value, tuple) else (value,)
            return b"".join(self.encode(f[1], v) for f, v in zip(fields, values, strict=True))
        if kind == "String":
            return string(value or "")
        return struct.pack(">f", value) if kind == "float" else varint(value)

    def add(self, kind, at=0, thread="main", **values):
        """`at` is in seconds from the start. Fields that are not given are 0."""
        values |= dict.fromkeys(["eventThread", "sampledThread"], ("os", 7, thread))
        values["startTime"] = START_TICKS + round(at * TICKS_A_SECOND)
        record = tuple(values.get(name, 0) for name, _ in FIELDS[kind])
        self.events.append(event(IDS[kind], self.encode(kind, record)))
        return self

    def set(self, at=0, **settings):
        for name, value in settings.items():
            self.add("ActiveSetting", at, id=IDS["ExecutionSample"], name=name, value=str(value))
        return self

    def __bytes__(self):
        pools = [
            varint(IDS[kind]) + listed([varint(key) + data for key, data in pool.values()])
            for kind, pool in self.pools.items()
        ]
        events, constants = b"".join(self.events), event(1, bytes(4) + listed(pools))
        body = events + constants + metadata()
        offsets = 68 + len(body), 68 + len(events), 68 + len(events) + len(constants)
        times = self.start, self.duration, START_TICKS, TICKS_A_SECOND
        return b"FLR\0" + struct.pack(">HH7qI", 2, 1, *offsets, *times, 1) + body
