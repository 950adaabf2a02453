"""Answers that come through the indexes and the totals equal those worked out from the profiles.

The store has several epochs of profiles and several chunks of attribute sets, of which the last is
not indexed yet. tests/storage/test_index_upkeep.py covers what becomes of the indexes later.
"""

import gzip
import random
import shutil
from collections import Counter

import pytest

from support import answers, pprof, untidy
from support.answers import Store
from support.model import NOON, SECOND, Profile, Sample
from support.product import Database, Server
from support.untidy import HOUR, MINUTE, YEAR


@pytest.fixture
def store(server):
    return Store(server, lambda: untidy.await_indexes(server.db))


@pytest.fixture(scope="module")
def profiles():
    return untidy.fleet(random.Random(1))


def test_matchers_at_every_level_and_in_both_spellings(store, profiles):
    store.load(*untidy.requests(profiles))
    events = untidy.events(profiles)

    for matchers in untidy.SELECTORS:
        found = store.groups("service_name", select=answers.selector(matchers), type="cpu")
        assert found == untidy.sums(untidy.select(events, matchers), "service_name"), matchers
    found = store.groups("host_name", select="tier=inner")
    assert found == untidy.sums(untidy.select(events, [("tier", "=", "inner")]), "host_name")


def test_selections_in_an_untidy_store(store, profiles):
    store.load(*untidy.requests(profiles))
    events = untidy.events(profiles)

    rng = random.Random(2)
    for _ in range(30):
        matchers = [m for some in rng.sample(untidy.SELECTORS, rng.randrange(3)) for m in some]
        start = NOON + rng.randrange(-HOUR, 3 * HOUR)
        start -= start % rng.choice([1, MINUTE, HOUR])
        to = start + rng.choice([7 * SECOND, 15 * MINUTE, HOUR, 5 * HOUR])
        untidy.check(store, events, matchers, rng.choice(untidy.KEYS), start, to)
    for key in untidy.KEYS:
        untidy.check(store, events, [], key)
    untidy.check(store, events, [], "service_name", NOON + YEAR, NOON + YEAR + 2 * HOUR)
    untidy.check(store, events, [], "thread.name", NOON - YEAR, NOON - YEAR + 2 * HOUR)

    for matchers in [[], [("service.name", "=", "api")], [("thread.name", "=", "w1")]]:
        selected = [e for e in events if all(answers.holds(m, e.labels) for m in matchers)]
        keys = store.ask("attributes", select=answers.selector(matchers), limit=0)["rows"]
        assert {row["key"] for row in keys} == {key for e in selected for key in e.keys}
    counts = Counter(p.resource.attributes["service.name"] for p in profiles)
    for service in ("tiny", "s3"):
        assert store.ask("top", select=f"service_name={service}")["profiles"] == counts[service]

    assert "its values are ahead, api" in store.notes(select="service.name=nope")
    assert "its values are w0, w1, w2" in store.notes(select="thread.name=nope")
    assert "no profile has zone; there is " in store.notes(select="zone=a")


@pytest.fixture
def with_least_memory(db, serve):
    """`with_least_memory(*requests)` is a Store that has them."""

    def make(*requests):
        db.load(*requests)
        return Store(serve("--memory", "32MiB"))

    return make


def test_a_key_with_more_values_than_fit_in_memory(with_least_memory):
    count, heavy = 60_000, {7: 900, 31_000: 500, 59_999: 500}
    samples = [
        Sample(f"main;f{n % 3}", [heavy.get(n, 1)], [], {"id": f"r{n:05}", "thread": n % 2})
        for n in range(count)
    ]
    store = with_least_memory(
        *([Profile(samples[at::4], time=NOON + at * 10 * SECOND)] for at in range(4))
    )

    top = store.ask("top", by=["thread", "id"], limit=4)
    assert [(row["id"], row["total"] // 10**7) for row in top["rows"]] == [
        ("r00007", 900),
        ("r31000", 500),
        ("r59999", 500),
        ("r00000", 1),
    ]
    assert top["total"] // 10**7 == count + sum(heavy.values()) - len(heavy)
    assert top["rows"][0]["active_cores"] == pytest.approx(9 / 40)
    focused = store.ask("top", by="id", focus="f2", select="thread=1", limit=2)
    assert [row["id"] for row in focused["rows"]] == ["r59999", "r00005"]
    values = store.ask("values", key="id", limit=3)
    assert [row["value"] for row in values["rows"]] == ["r00000", "r00001", "r00002"]
    assert values["row_count"] == top["row_count"] == count
    timeline = store.ask("timeline", by="id", step="10s", limit=1)
    assert timeline["series"][0]["values"] == ["r00007"]
    assert timeline["series"][0]["points"] == [0, 0, 0, 900 * 10**7]


CROWD = 18_000


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Servers with the least and with ample memory, on stores with an id on each sample.

    Sample n is in the profiles n % 4 and 4 + n % 8, which are 10 s apart, and in two heap dumps."""
    rng = random.Random(2)
    values = [[rng.choice((1, 1, 2, 3)) for _ in range(CROWD)] for _ in range(2)]
    values[1][777] = 90_000

    def samples(numbers, values):
        return [Sample(f"main;f{n % 3}", [values[n]], [], {"id": f"r{n:05}"}) for n in numbers]

    profiles = [
        Profile(samples(range(at, CROWD, step), own), time=NOON + (first + at) * 10 * SECOND)
        for own, first, step in zip(values, (0, 4), (4, 8), strict=True)
        for at in range(step)
    ]
    heap = {"sample_type": ("inuse_space", "bytes"), "period_type": ("space", "bytes")}
    profiles += [
        Profile(samples(range(CROWD), own), time=NOON + at * MINUTE, **heap)
        for at, own in enumerate(values)
    ]
    db = Database(tmp_path_factory.mktemp("least") / "profstore.db").load(*([p] for p in profiles))
    copy = Database(tmp_path_factory.mktemp("ample") / "profstore.db")
    shutil.copy(db.path, copy.path)
    with Server(db, "--memory", "32MiB") as least, Server(copy) as ample:
        yield Store(least), Store(ample), values


def test_a_timeline_by_such_a_key(crowded):
    least, _, values = crowded
    ranked = sorted(range(CROWD), key=lambda n: -values[0][n] - values[1][n])

    def points(numbers):
        found = [0] * 12
        for n in numbers:
            found[n % 4] += values[0][n] * 10**7
            found[4 + n % 8] += values[1][n] * 10**7
        return found

    def drawn(limit):
        timeline = least.ask("timeline", type="cpu", by="id", step="10s", limit=limit)
        return [(*series["values"], series["points"]) for series in timeline["series"]]

    assert drawn(0) == [(f"r{n:05}", points([n])) for n in ranked]
    assert drawn(3) == [*((f"r{n:05}", points([n])) for n in ranked[:3]), ("", points(ranked[3:]))]


def test_a_pprof_has_every_such_sample(crowded):
    least, _, values = crowded
    profile = pprof.Profile.FromString(
        gzip.decompress(least.get("export", format="pprof", type="cpu").body)
    )

    found = [(profile.string_table[row.label[0].str], row.value[0]) for row in profile.sample]
    assert sorted(found) == [(f"r{n:05}", values[0][n] + values[1][n]) for n in range(CROWD)]


HALVES = {"base-to": NOON // SECOND + 40, "start": NOON // SECOND + 40, "type": "cpu", "by": "id"}


def test_a_diff_by_such_a_key(crowded):
    least, _, values = crowded
    diff = least.ask("diff", **HALVES, **{"base-from": 0, "fail-over": 5}, per="total", limit=0)

    assert {row["id"]: (row["base_total"], row["total"]) for row in diff["rows"]} == {
        f"r{n:05}": (values[0][n] * 10**7, values[1][n] * 10**7) for n in range(CROWD)
    }
    assert diff["rows"][0]["id"] == "r00777"


@pytest.mark.parametrize(
    ("report", "options"),
    [
        ("top", {"type": "cpu", "by": "id", "limit": 0}),
        ("values", {"key": "id", "limit": 0}),
        ("diff", HALVES | {"base-from": 0, "fail-over": 0.001, "focus": "f1"}),
        ("timeline", {"type": "cpu", "by": "id", "function": "f2", "limit": 0, "format": "csv"}),
        ("timeline", {"type": "inuse", "by": "id", "step": "20s", "limit": 2}),
        ("timeline", {"type": "inuse", "by": "id", "step": "20s", "limit": 0, "format": "csv"}),
    ],
)
def test_passes_change_no_answer(crowded, report, options):
    least, ample = (store.get(report, **options) for store in crowded[:2])

    assert least.status == 200, least.body
    assert least.body.splitlines() == ample.body.splitlines()


def test_processes_are_grouped_in_passes_too(db, serve):
    count, sample = 7000, [Sample("main", [1])]
    db.load(
        [Profile(sample, {"pid": n}) for n in range(count)],
        [Profile([Sample("main", [5])], {"pid": 4321}, time=NOON + 10 * SECOND)],
    )
    store = Store(serve("--memory", "32MiB"))

    top = store.ask("top", by="pid", limit=2)
    assert [(row["pid"], row["total"] // 10**7) for row in top["rows"]] == [("4321", 6), ("0", 1)]
    assert (top["total"] // 10**7, top["row_count"], top["profiles"]) == (
        count + 5,
        count,
        count + 1,
    )
    assert store.ask("values", key="pid", limit=1)["row_count"] == count
    timeline = store.ask("timeline", by="pid", step="10s", limit=1)
    assert [(*series["values"], series["points"]) for series in timeline["series"]] == [
        ("4321", [10**7, 5 * 10**7]),
        ("", [(count - 1) * 10**7, 0]),
    ]
    late = NOON // SECOND + 10
    diff = store.ask("diff", by="pid", per="total", **{"base-from": 0, "base-to": late})
    assert (diff["row_count"], diff["rows"][0]["pid"]) == (count, "4321")
    listed = store.ask("profiles", limit=0)["rows"]
    assert [row["total"] for row in listed] == [5] + [1] * count
    merged = pprof.Profile.FromString(gzip.decompress(store.get("export", format="pprof").body))
    assert [row.value for row in merged.sample] == [[count + 5]]
