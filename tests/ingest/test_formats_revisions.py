"""Requests that are valid in two revisions of OTLP, where only an oddity tells which is meant."""

import pytest

from support import otlp
from support.model import NOON, Profile, Sample, assert_same

# The attribute that the values below could be taken for has index 1.
TAGGED = {"attributes": {"tag": "x"}}
LINK = {"trace_id": b"t" * 16, "span_id": b"s" * 8}


@pytest.mark.parametrize(
    ("revision", "profile"),
    [
        ("1.9", Profile([Sample("a", [1, 1], [NOON, NOON + 1])], **TAGGED)),
        ("1.9", Profile([Sample("a", [1], **LINK)], **TAGGED)),
        ("1.8", Profile([Sample("a", [], [NOON])], **TAGGED)),
        ("1.10", Profile([Sample("a", [], [NOON], {"tag": "x"})], profile_id=b"\1\2")),
    ],
    ids=["repeated values", "packed values and a link", "attributes in field 12", "a short id"],
)
def test_the_reading_without_an_oddity_wins(db, revision, profile):
    db.load(otlp.encode(profile, revision))

    assert_same(db.export(), [profile])


def test_comments_of_1_8_are_not_taken_for_an_id_of_1_9(db):
    request = otlp.build(Profile([Sample("a", [500])]), "1.8")
    request.resource_profiles[0].scope_profiles[0].profiles[0].comment_strindices.append(
        len(request.dictionary.string_table)
    )
    request.dictionary.string_table.append(b"hello")

    db.load(request)

    comments = {"pprof.profile.comment": ["hello"]}
    assert_same(db.export(), [Profile([Sample("a", [500])], attributes=comments)])


def test_a_request_sent_in_pieces_is_their_sum(db):
    """As in any protobuf, fields may come in any order, and a singular message more than once."""
    profile = Profile([Sample("main;work", [500], attributes={"k": "v"})])
    request = otlp.build(profile)
    tables = [{field.name: entries} for field, entries in request.dictionary.ListFields()]
    pieces = [type(request)(dictionary=table) for table in reversed(tables)]
    pieces.insert(3, type(request)(resource_profiles=request.resource_profiles))

    db.load(b"".join(map(otlp.encode, pieces)))

    assert_same(db.export(), [profile])
