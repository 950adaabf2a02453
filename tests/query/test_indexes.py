"""Answers that come through the indexes and the totals equal those worked out from the profiles.

The store has several epochs of profiles and several chunks of attribute sets, of which the last is
not indexed yet. tests/storage/test_index_upkeep.py covers what becomes of the indexes later.
"""

import random
from collections import Counter

import pytest

from support import answers, untidy
from support.answers import Store
from support.model import NOON, SECOND
from support.untidy import HOUR, MINUTE, YEAR


@pytest.fixture
def store(server):
    return Store(server, lambda: untidy.await_indexes(server.db))


def test_selections_in_an_untidy_store(store):
    profiles = untidy.fleet(random.Random(1))
    store.load(*untidy.requests(profiles))
    events = untidy.events(profiles)

    for matchers in untidy.SELECTORS:
        untidy.check(store, events, matchers, "service_name")
    rng = random.Random(2)
    for _ in range(40):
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
