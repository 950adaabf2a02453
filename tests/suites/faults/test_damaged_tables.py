"""Flipped bits and zeroed pages, in every table and index."""

import random
from itertools import groupby

import pytest

from support import damage, released
from support.product import Database
from workload import LONG, profiles


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A store with rows in nearly every table, and its profiles."""
    folder = tmp_path_factory.mktemp("sound")
    old, db = released.store(folder / "old"), Database(folder / "sound.db")
    old.run("salvage", db.path)  # unlike an upgraded store, it rests on its checksums alone
    sent = [profile for number in range(60) for profile in profiles(number)]
    return db.load(sent), released.profiles() + sent


def some_pages_of_each_table(db, rng, count):
    for _, pages in groupby(damage.pages(db), lambda page: page.table):
        yield from rng.choices(list(pages), k=count)


def test_no_flipped_bit_changes_a_row_unseen(sound, tmp_path):
    (db, _), rng = sound, random.Random(1)
    rows, flips, noticed = damage.all_rows(db), 0, 0

    for page in some_pages_of_each_table(db, rng, 40 if LONG else 3):
        copy = damage.damaged_copy(db, tmp_path / "copy.db", damage.flipping(page, rng))
        status = copy.run("check", status=None).status
        assert status == 1 or (status == 0 and damage.all_rows(copy)[0] == rows[0]), page
        flips, noticed = flips + 1, noticed + status

    assert noticed > flips / 2
    print(f"{flips} flips, {noticed} noticed; the others changed no row")


@pytest.mark.parametrize("how", ["zeroed", "flipped"])
def test_salvage_saves_only_what_was_sent(sound, tmp_path, how):
    (db, sent), rng = sound, random.Random(how)
    needed = [
        "_strings",
        "_attributes",
        "_attribute_sets",
        "_mappings",
        "_functions",
        "_locations",
        "_stacks",
        "_scopes",
        "_resources",
        "_series",
        "_windows",
        "_parts",
        "_payloads",
        "_links",
        "_store",
        "_sent_values",
    ]
    pages = some_pages_of_each_table(db, rng, 5 if LONG else 1)
    # Without its list of tables, a store cannot be salvaged.
    pages = [page for page in pages if page.table != "sqlite_schema"]
    if not LONG:
        pages = rng.sample(pages, 12)

    for page in pages:
        change = damage.zeroing(page) if how == "zeroed" else damage.flipping(page, rng)
        copy = damage.damaged_copy(db, tmp_path / "copy.db", change)
        if how == "zeroed":
            copy.run("check", status=1)
        saved = damage.salvaged(copy, sent)
        if page.table not in needed or (how == "zeroed" and not page.is_leaf):
            assert saved == len(sent), page
    print(f"{len(pages)} pages {how}")
