"""Every query in the manual runs, and each recipe gives the answer worked out here."""

import re
import time
from dataclasses import replace

import pytest

from support.model import SECOND, Line, Location, Profile, Sample, cpu_profile
from support.product import ROOT, Database

COOKBOOK = (ROOT / "docs" / "cookbook.md").read_text()
RECIPES = {
    section.partition("\n")[0]: re.findall(r"^```sql\n([^`]+)```$", section, re.MULTILINE)
    for section in COOKBOOK.split("\n## ")[1:]
}

TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
MINUTE = int(time.time()) // 60 * 60
OLD, BEFORE, AFTER = MINUTE - 7200, MINUTE - 720, MINUTE - 60


def clock(seconds, length=19):
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(seconds))[:length]


def profiles():
    """Every CPU sample is worth a second."""
    api = {"resource": {"service.name": "api", "k8s.pod.name": "api-1"}, "period": SECOND}
    link = {"trace_id": bytes.fromhex(TRACE), "span_id": bytes.fromhex(SPAN)}
    parse = [Location([Line("parse", "parse.c", 7)]), Location([Line("main")])]
    before = [
        Sample("main;walk;walk;hash", [3], attributes={"thread.name": "io"}),
        Sample("main;hash;hash", [12], attributes={"thread.name": "http"}),
    ]
    after = [Sample(parse, [], [AFTER * SECOND] * 6, {"thread.name": "http"}, **link)]
    bytes_allocated = {"sample_type": ("alloc_space", "bytes"), "period_type": ("space", "bytes")}
    in_use = {"sample_type": ("inuse_space", "bytes"), "period_type": ("space", "bytes")}
    # Two minutes of one 100 MB pod, and of another, beside which a 50 MB pod runs.
    heaps = [
        Profile([Sample("main;hold", [size])], {"service.name": "cache", "pod": pod}, **in_use)
        for pod, size in enumerate([10**8, 10**8, 5 * 10**7])
    ]
    return [
        *(
            replace(heap, time=(BEFORE + 60 * minute) * SECOND)
            for heap, first in zip(heaps, [0, 2, 2], strict=True)
            for minute in (first, first + 1)
        ),
        cpu_profile({"main;old": 100}, time=OLD * SECOND, **api),
        Profile(before, time=BEFORE * SECOND, **api),
        Profile(after, time=AFTER * SECOND, **api),
        cpu_profile({"main;walk": 2}, "db", time=AFTER * SECOND, period=SECOND),
        cpu_profile({"main;grow": 5_000_000}, "db", time=AFTER * SECOND, **bytes_allocated),
    ]


ANSWERS = {
    "What is stored": [
        ("api", "cpu", "samples", "count", 3, clock(OLD), clock(AFTER)),
        ("cache", "inuse", "inuse_space", "bytes", 6, clock(BEFORE), clock(BEFORE + 180)),
        ("db", "alloc", "alloc_space", "bytes", 1, clock(AFTER), clock(AFTER)),
        ("db", "cpu", "samples", "count", 1, clock(AFTER), clock(AFTER)),
    ],
    "CPU by service": [("api", 21), ("db", 2)],
    "Cores by minute": [
        (clock(BEFORE, 16), "api", 0.25),
        (clock(AFTER, 16), "api", 0.1),
        (clock(AFTER, 16), "db", pytest.approx(2 / 60)),
    ],
    "Top functions by self time": [("hash", 15), ("parse", 6), ("walk", 2)],
    "Top functions by total time": [("main", 23), ("hash", 15), ("parse", 6), ("walk", 5)],
    "Hot lines": [("parse", "parse.c", 7, 6)],
    "Callers of a function": [("hash", "main", 12), ("hash", "walk", 3)],
    "CPU by thread": [("api", "http", 18), ("api", "io", 3), ("db", None, 2)],
    "CPU by label": [("api-1", 21), (None, 2)],
    "Costliest traces": [(TRACE, 1, 6)],
    "One trace": [("api", SPAN, "parse", 6)],
    "Before and after a deploy": [("hash", 15, 0, -15), ("parse", 0, 6, 6), ("walk", 0, 2, 2)],
    "Busiest seconds": [(clock(AFTER), "api", 6)],
    "Top allocators": [("grow", 5)],
    "Memory in use": [("cache", pytest.approx(125))],
    "Folded stacks": [
        (f"main;hash;hash {12 * SECOND}",),
        (f"main;parse {6 * SECOND}",),
        (f"main;walk;walk;hash {3 * SECOND}",),
        (f"main;walk {2 * SECOND}",),
    ],
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Database(tmp_path_factory.mktemp("cookbook") / "profstore.db").load(profiles())


def at_a_fixed_time(query):
    """So that the answers hold however long after MINUTE the test runs."""
    return query.replace("unixepoch()", str(MINUTE)).replace("'-15m'", f"'{MINUTE - 900}'")


def test_every_recipe_has_the_form_that_the_web_page_reads():
    titles = re.findall(r"^## (.+)\n\n.+\n\n```sql$", COOKBOOK, re.MULTILINE)
    assert titles == list(RECIPES) == list(ANSWERS)


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(store, title):
    queries = [at_a_fixed_time(query) for query in RECIPES[title]]
    found = [store.run("sql", "--format", "json", query).json() for query in queries]

    for rows in *found, store.shell(queries[-1]):
        assert [tuple(row.values()) for row in rows] == ANSWERS[title]
    store.rows(RECIPES[title][-1])


@pytest.mark.parametrize("page", ["README.md", "docs/sql.md"])
def test_queries_on_other_pages_find_something(store, page):
    queries = re.findall(r"^```sql\n([^`]+)```$", (ROOT / page).read_text(), re.MULTILINE)

    assert queries
    for query in queries:
        assert store.run("sql", "--format", "json", at_a_fixed_time(query)).json(), query
