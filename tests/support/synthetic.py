"""Many small profiles, encoded about twenty times faster than support.otlp does it."""

import struct
from functools import cache

from support import otlp
from support.model import SECOND
from support.wire import field

TICK = 10_000_000
CPU = ("cpu", "nanoseconds", TICK)
ALLOC = ("alloc_space", "bytes", 512 * 1024)
INUSE = ("inuse_space", "bytes", 512 * 1024)
GOROUTINES = ("goroutine", "count", 1)
PROFILES_PER_REQUEST = 2000


class Numbering(dict):
    def __missing__(self, key):
        return self.setdefault(key, len(self))


class Recording:
    """Collects profiles for one store. A stack is "root;...;leaf"."""

    def __init__(self):
        self.strings, self.names, self.stacks = Numbering(), Numbering(), Numbering()
        for table in (self.strings, self.names, self.stacks):
            table[""] = 0
        self.profiles = []
        self.sample = cache(self._sample)
        self.resource = cache(self._resource)
        self.header = cache(self._header)

    def _sample(self, stack, value):
        return field(2, field(1, self.stacks[stack]) + field(4, value))

    def _resource(self, pairs):
        members = (field(1, k.encode()) + field(2, field(1, v.encode())) for k, v in pairs)
        return field(1, b"".join(field(1, member) for member in members))

    def _header(self, kind, duration):
        name, unit, period = kind
        measure = field(1, self.strings[name]) + field(2, self.strings[unit])
        return field(1, measure) + field(4, duration) + field(5, measure) + field(6, period)

    def add(self, resource, counts, time, duration=10 * SECOND, kind=CPU):
        """`counts` is {stack: samples}; each is worth the period of `kind`."""
        samples = b"".join([self.sample(stack, n * kind[2]) for stack, n in counts.items() if n])
        profile = self.header(kind, duration) + samples + struct.pack("<BQ", 0x19, time)
        scope = field(2, field(2, profile))
        self.profiles.append(field(1, self.resource(tuple(resource.items())) + scope))
        return self

    def _dictionary(self):
        stacks = [
            b"".join(field(1, self.names[name]) for name in reversed(stack.split(";")) if name)
            for stack in self.stacks
        ]
        functions = [field(1, self.strings[name]) if name else b"" for name in self.names]
        locations = [field(3, field(1, n)) if n else b"" for n in range(len(functions))]
        tables = {1: [b""], 2: locations, 3: functions, 4: [b""], 6: [b""], 7: stacks}
        tables[5] = [string.encode() for string in self.strings]
        return field(2, b"".join(field(n, entry) for n in tables for entry in tables[n]))

    def requests(self):
        dictionary = self._dictionary()
        return [
            b"".join(self.profiles[first : first + PROFILES_PER_REQUEST]) + dictionary
            for first in range(0, len(self.profiles), PROFILES_PER_REQUEST)
        ]

    def store(self, db):
        db.run("import", "-", stdin=otlp.frame(*self.requests()))
        return db


def poisson(rng, mean):
    """How many samples a sampler takes of work that is worth `mean` of them."""
    if mean > 20:
        return max(round(rng.gauss(mean, mean**0.5)), 0)
    count, left = 0, mean - rng.expovariate(1)
    while left > 0:
        count, left = count + 1, left - rng.expovariate(1)
    return count
