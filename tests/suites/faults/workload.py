"""Numbered requests, and checks that a store holds them whole."""

import contextlib
import os
import random
import struct
from collections import Counter
from functools import cache, lru_cache

from support import otlp
from support.model import NOON, SECOND, Line, Location, Mapping, Profile, Sample, assert_same

LONG = bool(os.environ.get("FAULTS_LONG"))
PROFILES = 3  # in a request
MIB, DAY = 2**20, 86400


def profiles(number, padding=0):
    """They use every dictionary. Some entries are common, some recur for a while, some are new."""
    rng = random.Random(number)

    def location(name):
        return Location([Line(name, f"{name}.c", 1)], 1, Mapping(f"{name}.so"), {"of": name})

    common = [location(f"era-{number // 20}"), location("main")]

    def sample(i):
        stack = [location(f"new-{number}-{i}"), location(f"f{rng.randrange(9)}"), *common][i % 2 :]
        attributes = {"thread.name": f"thread-{number // 3}"}
        link = rng.randbytes(16), rng.randbytes(8)
        return Sample(stack, [i + 1], [NOON + number * SECOND], attributes, *link)

    return [
        Profile(
            [sample(i) for i in range(3)],
            {"service.name": f"service-{part}", "process.pid": number // 10},
            time=NOON + number * SECOND,
            profile_id=rng.randbytes(16) if part == 0 else b"",
            payload_format="noise" if padding else "",
            payload=rng.randbytes(padding // PROFILES),
        )
        for part in range(PROFILES)
    ]


@lru_cache(1000)
def request(number, padding=0):
    return otlp.encode(profiles(number, padding))


def stored(db):
    """How many profiles of each request there are."""
    return Counter(db.column(f"SELECT (time_unix_nano - {NOON}) / {SECOND} FROM profiles"))


def assert_holds(db, acknowledged):
    """Each of those requests is there exactly once, and no other is there in part or twice."""
    counts = stored(db)
    assert set(acknowledged) - set(counts) == set(), "acknowledged, but lost"
    assert {number: n for number, n in counts.items() if n != PROFILES} == {}


def assert_sound(db, padding=0):
    """`check` passes, and every stored request reads back as it was sent."""
    db.run("check")
    assert_same(db.export(), [p for number in stored(db) for p in profiles(number, padding)])


def size_on_disk(db):
    """Of the store and all the files beside it."""
    total = 0
    for path in db.path.parent.glob(f"{db.path.name}*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


@cache
def _novel_template(samples):
    def sample(i):
        stack = f"main;group-{i % 50};function-########-{i}"
        link = b"########%8d" % i, b"%8d" % i
        return Sample(stack, [1], [], {"user": f"user-########-{i % 100}"}, *link)

    return otlp.encode(Profile(list(map(sample, range(samples))), {"service.name": "novel"}))


def novel(number, time=0, samples=2000):
    """A request of one profile, quick to make, whose stacks, names and trace ids no other number
    has. It counts as request `time`, or else as request `number`."""
    data = _novel_template(samples).replace(b"########", b"%08d" % number)
    return data.replace(
        struct.pack("<Q", NOON), struct.pack("<Q", NOON + (time or number) * SECOND)
    )
