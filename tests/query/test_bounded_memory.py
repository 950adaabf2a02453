"""Selections with far more stacks than the least --memory holds get the same exact answers."""

import gzip
import random
from collections import Counter
from itertools import pairwise

import pytest

from support import answers, pprof
from support.model import NOON, SECOND, cpu_profile
from support.product import Database, Server, is_sanitized

LEAST = ("--memory", "32MiB")
STACKS = 200_000
SMALL_PROFILES = 4200  # enough parts for the samples to be summed on several threads


def random_stacks(rng, count):
    """Few names near the root, many near the leaves, some recursion, and a few heavy stacks."""
    names = [[f"f{depth}_{n}" for n in range(width)] for depth, width in enumerate((3, 9, 40, 90))]
    stacks = Counter()
    while len(stacks) < count:
        path = [level[int(len(level) * rng.random() ** 2)] for level in names]
        path += ["again", path[1], "again"][: rng.randrange(4)] + [f"leaf{rng.randrange(50)}"]
        stacks[tuple(path)] += rng.choice((1, 1, 1, 2, 3, 500))
    return stacks


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A store, and the counts of its stacks."""
    db = Database(tmp_path_factory.mktemp("large") / "profstore.db")
    rng = random.Random(1)
    stacks = Counter()
    for service in ("old", "new"):
        counts = random_stacks(rng, STACKS // 2 + 10_000)
        text = "".join(f"{';'.join(path)} {count}\n" for path, count in counts.items())
        origin = ("--service", service, "--period", "1ns", "--time", NOON // SECOND)
        db.run("import", *origin, "-", stdin=text.encode())
        stacks += counts
    small = [
        cpu_profile({"f0_0;tick": 1}, "small", time=NOON + n * SECOND, period=1)
        for n in range(SMALL_PROFILES)
    ]
    db.load(small)
    return db, stacks + Counter({("f0_0", "tick"): SMALL_PROFILES})


def selected(stacks):
    return ((path, None, None, count) for path, count in stacks.items())


def test_sums_and_lists(large, serve):
    db, stacks = large
    store = answers.Store(serve(*LEAST, db=db))
    assert store.top() == answers.top_of(selected(stacks))
    with_leaf = sum(count for path, count in stacks.items() if "leaf7" in path)
    assert store.ask("timeline", function="leaf7")["total"] == with_leaf
    callers = Counter()
    for path, count in stacks.items():
        for caller in {a for a, b in pairwise(path) if b == "again"}:
            callers[caller] += count
    rows = store.ask("callers", function="again", limit=0)["rows"]
    assert {row["function"]: row["total"] for row in rows if row["relation"] == "caller"} == callers


TREES = [
    ("tree", {"nodes": 900}),
    ("tree", {"nodes": 20}),
    ("tree", {"inverted": "true", "nodes": 900}),
    ("tree", {"function": "again", "nodes": 500}),
    ("tree", {"function": "again", "inverted": "true", "nodes": 500}),
    ("tree", {"root": ["f0_2", "f1_8"], "nodes": 2000}),
    ("tree", {"root": ["f0_2", "nowhere"]}),
    ("tree", {"focus": "leaf1$", "hide": "f1_", "nodes": 2000}),
    # More than the sample can outline, so that it takes further rounds.
    ("tree", {"nodes": 3200}),
    ("diff-tree", {"select": "service_name=new", "base-select": "service_name=old", "nodes": 500}),
]


def test_trees_are_those_that_ample_memory_gives(large):
    db, stacks = large
    found = []
    for options in (LEAST, ()):
        with Server(db, *options) as server:
            found.append([answers.Store(server).ask(name, **asked) for name, asked in TREES])
    for question, least, ample in zip(TREES, *found, strict=True):
        assert least == ample, question

    whole = answers.tree_of(selected(stacks))
    shown = {path: sums for path, sums in answers.paths(found[0][0]).items() if "other" not in path}
    assert all(whole[path] == sums for path, sums in shown.items())
    lightest = min(total for _, total in shown.values())
    assert all(total <= lightest for path, (_, total) in whole.items() if path not in shown)


def test_trees_with_no_limit_and_folded_rows(large, serve):
    db, stacks = large
    store = answers.Store(serve(*LEAST, db=db))
    whole = answers.tree_of(selected(stacks))
    assert answers.paths(store.ask("tree", nodes=0)) == whole
    counted = store.ask("sql", query="SELECT count(*) AS nodes, sum(self) AS sum FROM call_tree()")
    assert counted["rows"] == [{"nodes": len(whole), "sum": stacks.total()}]
    assert store.folded() == {";".join(path): count for path, count in stacks.items()}

    callers = answers.paths(store.ask("tree", nodes=0, function="leaf7", inverted="true"))
    ending = Counter({path: count for path, count in stacks.items() if path[-1] == "leaf7"})
    assert callers == answers.tree_of(selected(ending), inverted=True)

    sides = {"select": "service_name=new", "base-select": "service_name=old"}
    diff = store.ask("diff-tree", nodes=0, root=["f0_0", "f1_0"], **sides)
    new, old = answers.paths(diff), answers.paths(diff, "base_")
    below = Counter({path: n for path, n in stacks.items() if path[:2] == ("f0_0", "f1_0")})
    both = {path: (new[path][0] + old[path][0], new[path][1] + old[path][1]) for path in new}
    assert both == answers.tree_of(selected(below))


def test_folded_stacks_on_the_command_line(large, tmp_path):
    db, stacks = large
    export = ("export", *LEAST, "--format", "folded")
    lines = db.run(*export, env={"TMPDIR": str(tmp_path)}).stdout.splitlines()
    assert lines == [f"{';'.join(path)} {count}" for path, count in sorted(stacks.items())]
    assert not list(tmp_path.iterdir())

    failed = db.run(*export, env={"TMPDIR": str(tmp_path / "missing")}, status=None)
    assert failed.status
    assert "TMPDIR" in failed.stderr


def test_pprof_has_each_stack_once(large, serve):
    db, stacks = large
    server = serve(*LEAST, db=db)
    response = answers.Store(server).get("export", format="pprof", type="cpu")
    profile = pprof.Profile.FromString(gzip.decompress(response.body))
    functions = {entry.id: profile.string_table[entry.name] for entry in profile.function}
    names = {entry.id: functions[entry.line[0].function_id] for entry in profile.location}
    assert len(profile.sample) == len(stacks)
    assert stacks == {
        tuple(names[location] for location in sample.location_id)[::-1]: sample.value[0]
        for sample in profile.sample
    }
    assert is_sanitized() or server.peak_memory() < 64 << 20
