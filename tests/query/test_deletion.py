"""`delete` removes no more than `list` shows, wherever a key sits."""

import itertools

import pytest

from support.model import NOON, SECOND, Profile, Sample, Scope


def with_key(value):
    return {"pid": value} if value else {}


def place_everywhere():
    """Profiles by service name: the key on the resource, scope or profile, and on 0 to 2 samples.
    Each comes with the values that the whole and each of its samples have for the key."""
    profiles = {}
    for place, outer, *inner in itertools.product(range(3), *[["", "1", "7"]] * 3):
        name = f"s{len(profiles)}"
        levels = [with_key(outer if place == level else "") for level in range(3)]
        profile = Profile(
            [Sample(f"main;f{n}", [1], attributes=with_key(v)) for n, v in enumerate(inner)],
            resource={"service.name": name} | levels[0],
            scope=Scope(attributes=levels[1]),
            attributes=levels[2],
        )
        profiles[name] = profile, [outer, *(value or outer for value in inner)]
    return profiles


@pytest.mark.parametrize(
    ("selector", "holds"),
    [
        ('{pid!="1"}', lambda value: value != "1"),
        ('{pid="1"}', lambda value: value == "1"),
        ('{pid=""}', lambda value: not value),
        ('{pid=~"1|7", pid!~"7"}', lambda value: value == "1"),
    ],
)
def test_only_profiles_that_match_throughout_are_deleted(db, selector, holds):
    profiles = place_everywhere()
    db.load([profile for profile, _ in profiles.values()])
    listed = db.run("list", "--select", selector, "--format", "json").json()

    result = db.run("delete", "--select", selector)

    deleted = set(profiles) - set(db.column("SELECT service_name FROM profiles"))
    assert deleted == {name for name, (_, values) in profiles.items() if all(map(holds, values))}
    assert deleted <= {row["service_name"] for row in listed}
    assert "kept, since some of the samples" in result.stderr


def test_a_profile_with_no_event_in_the_range_is_kept(db):
    later = Sample("main", [1], [NOON + 9 * SECOND])
    db.load(Profile([later], resource={"service.name": "api"}))
    until = ["--to", NOON // SECOND + 5, "--format", "json"]
    assert db.run("list", *until).json() == []

    assert db.run("delete", *until).json()[0]["profiles"] == 0
    assert db.count("profiles") == 1
