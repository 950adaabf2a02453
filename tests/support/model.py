"""Profiles as plain values: what a sender means, with no dictionary and no indices.

    Profile([Sample("main;work", [3])], resource={"service.name": "api"})

Text is `str`; write invalid UTF-8 as `text(b"\\xff")`. Attributes are a dict, or a list of pairs
where a key must repeat. A value is None, str, bool, int, float, bytes, list or dict, and
`Quantity` gives it a unit.
"""

from collections import Counter
from dataclasses import dataclass, field, fields, is_dataclass, replace
from itertools import zip_longest

SECOND = 10**9
NOON = 1_767_268_800 * SECOND  # 2026-01-01 12:00 UTC
INT64_MIN, INT64_MAX, UINT64_MAX = -(2**63), 2**63 - 1, 2**64 - 1


def text(data):
    return data.decode(errors="surrogateescape")


def raw(string):
    return string.encode(errors="surrogateescape")


def pairs(attributes):
    return list(attributes.items() if isinstance(attributes, dict) else attributes)


@dataclass
class Quantity:
    value: object
    unit: str


@dataclass
class Line:
    function: str = ""
    file: str = ""
    line: int = 0
    column: int = 0
    system_name: str = ""
    start_line: int = 0


@dataclass
class Mapping:
    filename: str = ""
    memory_start: int = 0
    memory_limit: int = 0
    file_offset: int = 0
    attributes: dict = field(default_factory=dict)


@dataclass
class Location:
    lines: list = field(default_factory=list)  # the innermost inlined function first
    address: int = 0
    mapping: Mapping = field(default_factory=Mapping)
    attributes: dict = field(default_factory=dict)


@dataclass
class Sample:
    stack: list | str = ""  # locations, the leaf first; or function names as "root;...;leaf"
    values: list = field(default_factory=list)
    timestamps: list = field(default_factory=list)
    attributes: dict = field(default_factory=dict)
    trace_id: bytes = b""
    span_id: bytes = b""

    def __post_init__(self):
        if isinstance(self.stack, str):
            names = self.stack.split(";") if self.stack else []
            self.stack = [Location([Line(name)]) for name in reversed(names)]

    @property
    def total(self):
        return sum(self.values) if self.values else len(self.timestamps)


@dataclass
class Entity:
    type: str = ""
    id_keys: list = field(default_factory=list)
    description_keys: list = field(default_factory=list)
    schema_url: str = ""


@dataclass
class Resource:
    attributes: dict = field(default_factory=dict)
    dropped: int = 0
    entities: list = field(default_factory=list)
    schema_url: str = ""


@dataclass
class Scope:
    name: str = ""
    version: str = ""
    attributes: dict = field(default_factory=dict)
    dropped: int = 0
    schema_url: str = ""


@dataclass
class Profile:
    """By default ten seconds of CPU samples from NOON on, each worth 10 ms."""

    samples: list = field(default_factory=list)
    resource: Resource | dict = field(default_factory=dict)  # or just its attributes
    scope: Scope = field(default_factory=Scope)
    sample_type: tuple = ("samples", "count")
    period_type: tuple = ("cpu", "nanoseconds")
    period: int = 10_000_000
    time: int = NOON
    duration: int = 10 * SECOND
    profile_id: bytes = b""
    attributes: dict = field(default_factory=dict)
    dropped: int = 0
    payload_format: str = ""
    payload: bytes = b""

    def __post_init__(self):
        if not isinstance(self.resource, Resource):
            self.resource = Resource(self.resource)

    @property
    def total(self):
        return sum(sample.total for sample in self.samples)


def cpu_profile(counts=None, service="api", **settings):
    """A profile of one service from {"root;...;leaf": count}."""
    samples = [Sample(stack, [n]) for stack, n in (counts or {"main;work": 1}).items()]
    return Profile(samples, **{"resource": {"service.name": service}} | settings)


def identity(value):
    """A hashable form in which 1, 1.0 and True differ, NaN equals itself, and attributes have no
    order."""
    kind = type(value)
    if kind in (str, int, bytes):
        return value
    if kind in (list, tuple):
        return ("list", *map(identity, value))
    if kind is dict:
        return _unordered(value)
    if is_dataclass(value):
        members = ((f.name, getattr(value, f.name)) for f in fields(value))
        return tuple(_unordered(v) if name == "attributes" else identity(v) for name, v in members)
    return (kind.__name__, repr(value))


def _unordered(attributes):
    return frozenset((key, identity(value)) for key, value in pairs(attributes))


def assert_same(found, expected):
    """Both hold the same profiles equally often, in any order."""
    numbers, by_object = {}, {}

    def number(location):
        """Real stacks share their locations, so each is looked at once."""
        if id(location) not in by_object:
            by_object[id(location)] = numbers.setdefault(identity(location), len(numbers))
        return by_object[id(location)]

    def key(profile):
        stacks = tuple(tuple(map(number, sample.stack)) for sample in profile.samples)
        samples = [replace(sample, stack=[]) for sample in profile.samples]
        return stacks, identity(replace(profile, samples=samples))

    found_ids, expected_ids = list(map(key, found)), list(map(key, expected))
    if Counter(found_ids) == Counter(expected_ids):
        return
    # Narrow the difference down, so that pytest shows something short enough to read.
    counts = len(found), len(expected)
    assert counts[0] == counts[1]
    common = set(found_ids) & set(expected_ids)
    extra = [p for p, its in zip(found, found_ids, strict=True) if its not in common]
    missing = [p for p, its in zip(expected, expected_ids, strict=True) if its not in common]
    for got, wanted in zip(extra, missing, strict=False):
        assert identity(replace(got, samples=[])) == identity(replace(wanted, samples=[]))
        for got_sample, wanted_sample in zip_longest(got.samples, wanted.samples):
            assert identity(got_sample) == identity(wanted_sample)
    raise AssertionError("the same profiles, but not equally often")
