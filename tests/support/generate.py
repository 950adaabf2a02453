"""Seeded random profiles that use every field of the protocol, and its extreme values."""

import random

from support.model import (
    INT64_MAX,
    INT64_MIN,
    NOON,
    SECOND,
    UINT64_MAX,
    Entity,
    Line,
    Location,
    Mapping,
    Profile,
    Quantity,
    Resource,
    Sample,
    Scope,
    text,
)

WORDS = ["main", "work", "a;b", "it's", '"quoted"', "naïve", "日本語", "🔥", "tab\t", "nul\0x", "1"]
INVALID_UTF8 = [text(b"\xff\xfe"), text(b"cut \xe6\x97"), text(b"half \xed\xa0\x80")]
DOUBLES = [0.0, -0.0, 1.0, 0.1, 1e300, 5e-324, float("inf"), float("-inf"), float("nan")]
TYPES = [("samples", "count"), ("cpu", "nanoseconds"), ("alloc_space", "bytes"), ("odd", "")]


class Generator:
    """Draws from small pools, so that entries recur within and across profiles.

    `extreme=False` keeps values small enough for SQL to sum, and times near NOON.
    `valid_utf8=True` suits readers that refuse anything else.
    """

    def __init__(self, seed, *, extreme=True, valid_utf8=False):
        self.rng = random.Random(seed)
        self.extreme = extreme
        self.words = WORDS if valid_utf8 else WORDS + INVALID_UTF8
        self.mappings = [Mapping()] + self.some(self.mapping, 1, 3)
        self.locations = self.some(self.location, 5, 25)
        self.resources = [Resource()] + self.some(self.resource, 1, 3)
        self.scopes = [Scope()] + self.some(self.scope, 1, 2)
        self.links = self.some(lambda: (self.rng.randbytes(16), self.rng.randbytes(8)), 1, 5)
        self.stacks = [[]]

    def some(self, make, least, most):
        return [make() for _ in range(self.rng.randint(least, most))]

    def word(self):
        return self.rng.choice(self.words) + self.rng.choice(["", "", "2", "x" * 200])

    def maybe_word(self):
        return self.rng.choice(["", self.word()])

    def signed(self):
        sized = self.rng.getrandbits(self.rng.randint(1, 63))
        return self.rng.choice([0, 1, -1, 7, sized, -sized, INT64_MIN, INT64_MAX])

    def unsigned(self):
        return self.rng.choice([0, 4096, self.rng.getrandbits(64), INT64_MAX + 1, UINT64_MAX])

    def count(self):
        return self.rng.choice([0, 0, 3, 2**32 - 1])

    def value(self, depth=0):
        makers = [
            self.maybe_word,
            self.signed,
            lambda: None,
            lambda: self.rng.random() < 0.5,
            lambda: self.rng.choice(DOUBLES),
            lambda: self.rng.randbytes(self.rng.randint(0, 5)),
        ]
        if depth < 3:
            makers.append(lambda: self.some(lambda: self.value(depth + 1), 0, 3))
            makers.append(lambda: self.key_values(depth + 1))
        return self.rng.choice(makers)()

    def key_values(self, depth=0):
        return dict(self.some(lambda: (self.word(), self.value(depth)), 0, 3))

    def attributes(self):
        return {
            key: Quantity(value, self.word()) if self.rng.random() < 0.3 else value
            for key, value in self.key_values().items()
        }

    def mapping(self):
        addresses = self.unsigned(), self.unsigned(), self.unsigned()
        return Mapping(self.maybe_word(), *addresses, self.attributes())

    def line(self):
        names = self.maybe_word(), self.maybe_word()
        return Line(*names, self.signed(), self.signed(), self.maybe_word(), self.signed())

    def location(self):
        lines = self.some(self.line, 0, 3)
        return Location(lines, self.unsigned(), self.rng.choice(self.mappings), self.attributes())

    def stack(self):
        """Mostly an earlier stack with another top, as real ones are."""
        base = self.rng.choice(self.stacks)
        if self.rng.random() < 0.5:
            top = self.rng.choices(self.locations, k=self.rng.randint(0, 6))
            self.stacks.append(top + base[self.rng.randint(0, 3) :])
            return self.stacks[-1]
        return base

    def entity(self):
        keys = self.some(self.word, 0, 2), self.some(self.word, 0, 2)
        return Entity(self.word(), *keys, self.maybe_word())

    def resource(self):
        entities = self.some(self.entity, 0, 2)
        return Resource(self.key_values(), self.count(), entities, self.maybe_word())

    def scope(self):
        names = self.maybe_word(), self.maybe_word()
        return Scope(*names, self.key_values(), self.count(), self.maybe_word())

    def sample(self, time, shapes, scale):
        wild = self.extreme and self.rng.random() < 0.15
        shape, events = self.rng.choice(shapes), self.rng.choice([1, 1, 1, 2, 5])

        def value():
            return self.signed() if wild else self.rng.randint(-2, 50) * scale

        def timestamp():
            near = time + self.rng.randint(-SECOND, 20 * SECOND)
            return self.unsigned() if wild else near % 2**64

        return Sample(
            self.stack(),
            self.some(value, events, events) if shape != "timestamps" else [],
            self.some(timestamp, events, events) if shape != "values" else [],
            self.attributes(),
            *self.rng.choice([(b"", b""), self.rng.choice(self.links)]),
        )

    def profile(self):
        wild = self.extreme and self.rng.random() < 0.25
        time = self.unsigned() if wild else NOON + self.rng.randint(0, 7200 * SECOND)
        shapes = self.rng.sample(["values", "timestamps", "both"], self.rng.choice([1, 1, 3]))
        scale = self.rng.choice([1, 1, 10_000_000])
        most = self.rng.choice([3, 12, 12, 150])
        payload = self.rng.choice([b"", self.rng.randbytes(40)])
        return Profile(
            samples=self.some(lambda: self.sample(time, shapes, scale), 1, most),
            resource=self.rng.choice(self.resources),
            scope=self.rng.choice(self.scopes),
            sample_type=self.rng.choice([*TYPES, (self.word(), self.word())]),
            period_type=self.rng.choice([*TYPES, ("", "")]),
            period=self.signed() if wild else self.rng.choice([0, 1, 10_000_000]),
            time=time,
            duration=self.unsigned() if wild else self.rng.randint(0, 60 * SECOND),
            profile_id=self.rng.choice([b"", self.rng.randbytes(16)]),
            attributes=self.attributes(),
            dropped=self.count(),
            payload_format=self.word() if payload else "",
            payload=payload,
        )

    def profiles(self, count):
        return self.some(self.profile, count, count)
