"""An export that is only part of a profile adds nothing to a store that has the whole."""

import pytest

from support import released
from support.model import NOON, SECOND, Profile, Sample, assert_same
from support.product import Database

SAMPLES = [
    Sample("main;parse", [1, 2], [NOON, NOON + 5 * SECOND], {"thread.name": "a"}, b"t" * 16),
    Sample("main;draw", [4], [NOON + SECOND], {"thread.name": "b"}),
]
SENT = [Profile(SAMPLES), Profile(SAMPLES, {"service.name": "named"}, profile_id=b"i" * 16)]
FILTERS = {
    "focus": (["--focus", "parse"], 6),
    "ignore": (["--ignore", "parse"], 8),
    "attribute": (["--select", "thread.name=b"], 8),
    "time": (["--to", NOON // SECOND + 2], 10),
    "trace": (["--trace", (b"t" * 16).hex()], 6),
}


def export(db, *selection, form="otlp"):
    return db.run("export", "--format", form, *selection).data


@pytest.mark.parametrize("name", FILTERS)
def test_an_excerpt_counts_only_where_its_original_is_not(db, tmp_path, name):
    selection, total = FILTERS[name]
    excerpt = export(db.load(SENT), *selection)

    db.run("import", "-", stdin=excerpt)
    other = Database(tmp_path / "other.db")
    other.run("import", "-", stdin=excerpt)

    assert_same(db.export(), SENT)
    assert other.value("SELECT sum(value) FROM samples") == total


def test_an_excerpt_of_an_excerpt_names_both(server, db, tmp_path):
    server.store(SENT)
    other = Database(tmp_path / "other.db")
    other.run("import", "-", stdin=export(db, "--focus", "parse"))
    smaller = export(other, "--to", NOON // SECOND + 2, form="otlp-json")

    for store in db, other:
        store.run("import", "-", stdin=smaller)

    assert (db.count("profiles"), other.count("profiles")) == (2, 2)


def test_a_filter_that_cuts_nothing_exports_what_was_sent(db):
    assert_same(db.load(SENT).export("--focus", "main"), SENT)


def test_a_profile_with_later_names_is_an_excerpt_too(tmp_path):
    db = released.store(tmp_path)
    count = db.count("profiles")

    db.run("import", "-", stdin=export(db, "--symbolized", "--focus", "^inner$"))

    assert db.count("profiles") == count
