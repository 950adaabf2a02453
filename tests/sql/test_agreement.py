"""Rules that the views state in SQL and the engine states in C. Each must give what is expected."""

import gzip
import json
import random
from collections import Counter

from support import answers, pprof
from support.model import Location, Mapping, Profile, Sample, Scope

KEYS = ["a", "b.c", "thread.name", "process.executable.name", "process.executable.path"]
BUILD_IDS = [
    f"process.executable.build_id.{kind}" for kind in ("gnu", "go", "htlhash", "profiling")
]


def first(values):
    return next(filter(None, values), None)


def test_the_innermost_attribute_wins(server, db):
    rng = random.Random(1)

    def level():
        """A key may repeat, and an empty value still hides an outer one."""
        keys = rng.choices(KEYS, k=rng.randrange(4))
        return [(key, rng.choice(["x", "y", "/bin/z", ""])) for key in keys]

    profiles = [
        Profile(
            [Sample("f", [rng.randrange(1, 10**6)], attributes=level()) for _ in range(3)],
            [*level(), ("n", str(number))],
            Scope(attributes=level()),
            attributes=level(),
        )
        for number in range(150)
    ]
    store = answers.Store(server).load(profiles)

    expected = {key: Counter() for key in [*KEYS, "process_name"]}
    for p in profiles:
        for sample in p.samples:
            lists = sample.attributes, p.attributes, p.scope.attributes, p.resource.attributes
            levels = list(map(dict, lists))
            for key in KEYS:
                value = next((level[key] for level in levels if key in level), None)
                expected[key][value or None] += sample.total
            names = [
                level.get(KEYS[3]) or level.get(KEYS[4], "").rpartition("/")[2] for level in levels
            ]
            threads = [level.get("thread.name") for level in levels]
            expected["process_name"][first(names + threads)] += sample.total

    for key, totals in expected.items():
        column = key if key == "process_name" else f"nullif(labels ->> '$.{json.dumps(key)}', '')"
        assert dict(db.rows(f"SELECT {column}, sum(value) FROM samples GROUP BY 1")) == totals, key
        assert store.groups(key, unit="count") == totals, key
        for value in filter(None, totals):
            selected = store.ask("top", select=f"{{{key}={json.dumps(value)}}}", unit="count")
            assert selected["total"] == totals[value], (key, value)


def test_the_first_build_id_that_is_there_wins(db):
    rng = random.Random(2)
    mappings, expected = [], {}
    for number in range(80):
        ids = {
            key: rng.choice(["", None, rng.randbytes(8), rng.randbytes(8).hex()])
            for key in BUILD_IDS
        }
        chosen = rng.sample(BUILD_IDS, rng.randrange(5))
        mappings.append(Mapping(f"lib{number}", attributes={key: ids[key] for key in chosen}))
        best = first(ids[key] for key in BUILD_IDS if key in chosen) or ""
        expected[f"lib{number}"] = best.hex() if isinstance(best, bytes) else best
    db.load(Profile([Sample([Location(address=1, mapping=each)], [1]) for each in mappings]))

    assert dict(db.rows("SELECT file, coalesce(build_id, '') FROM mappings")) == expected
    missing = db.run("symbols", "missing", "--limit", 0, "--format", "json").json()
    assert {row["binary"]: row["build_id"] for row in missing} == expected
    exported = pprof.Profile.FromString(gzip.decompress(db.run("export", "--format", "pprof").data))
    strings = exported.string_table
    assert {strings[m.filename]: strings[m.build_id] for m in exported.mapping} == expected
