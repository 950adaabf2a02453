"""The wire revisions, and the habits of real senders."""

import pytest

from support import corpus, otlp, wire
from support.model import (
    NOON,
    SECOND,
    Line,
    Location,
    Mapping,
    Profile,
    Resource,
    Sample,
    Scope,
    assert_same,
    cpu_profile,
    text,
)
from support.product import Reply
from support.wire import field

VERSION = "otlp-profiles-development-version"
THREADS = [{"thread.name": f"worker-{i}"} for i in range(4)]
LINK = {"trace_id": b"T" * 16, "span_id": b"S" * 8}

# Each shape leaves other fields on the wire, and so other evidence of its revision.
SHAPES = {
    "values": [Sample("a", [1]), Sample("b", [2])],
    "values that could be attribute indices": [Sample("a", [1], [], t) for t in THREADS],
    "timestamps and attributes": [Sample("a", [], [NOON], t) for t in THREADS],
    "values and timestamps": [Sample("a", [70_000], [NOON], t) for t in THREADS],
    "links": [Sample("a", [1], **LINK), Sample("b", [900], [], THREADS[0], **LINK)],
}


@pytest.mark.parametrize("packed", [True, False], ids=["packed", "unpacked"])
@pytest.mark.parametrize("revision", otlp.REVISIONS)
def test_each_revision_is_recognised(server, db, revision, packed):
    sent = [
        Profile(samples, {"service.name": shape}, profile_id=b"I" * 16)
        for shape, samples in SHAPES.items()
    ]
    for profile in sent:
        request = otlp.encode(profile, revision, packed=packed)
        # A Collector relays old requests under today's version header.
        assert server.export(request, metadata=[(VERSION, "1")]) == Reply()

    assert_same(db.export(), sent)
    assert dict(db.rows("SELECT service_name, revision FROM profiles")) == dict.fromkeys(
        SHAPES, revision
    )


def test_the_newest_revision_wins_a_tie(server, db):
    server.store(otlp.encode(Profile([Sample("a", [], [NOON])]), "1.9"))

    assert db.column("SELECT revision FROM profiles") == ["1.10"]


def test_one_telling_profile_settles_its_whole_request(server, db):
    # Alone, the first reads as a 1.10 sample with attribute 1 and no value.
    sent = [Profile([Sample("a", [1], [NOON])]), Profile([Sample("b", [1], [], THREADS[0])])]

    server.store(otlp.encode(sent, "1.9"))

    assert_same(db.export(), sent)


def test_comments_of_1_8_become_an_attribute(server, db):
    request = otlp.build(cpu_profile(attributes={"other": 1}), "1.8")
    strings = request.dictionary.string_table
    only_profile(request).comment_strindices.extend([len(strings) + 1, len(strings)])
    strings.extend([b"second", b"first"])

    server.store(request)

    attributes = {"other": 1, "pprof.profile.comment": ["first", "second"]}
    assert_same(db.export(), [cpu_profile(attributes=attributes)])


def request_of_1_7():
    sample = field(1, 0) + field(2, 1) + field(3, wire.varint(5))
    profile = field(1, field(1, 1)) + field(2, sample) + field(3, wire.varint(0))
    profile += field(4, NOON) + field(5, SECOND)
    dictionary = field(2, field(2, 4096)) + field(5, b"") + field(5, b"cpu")
    return field(1, field(2, field(2, profile))) + field(2, dictionary)


def test_1_7_is_refused_with_advice(server, db):
    requests = [request_of_1_7(), *map(corpus.content, corpus.CORPUS.glob("too-old/*"))]

    for reply in map(server.export, requests):
        assert reply.code == "INVALID_ARGUMENT"
        assert reply.message.startswith("1.7")
        assert "upgrade" in reply.message.lower()
    assert db.count("profiles") == 0


@pytest.mark.parametrize("values", [["2"], ["one"], ["1", "2"]], ids=str)
def test_an_unknown_version_header_is_refused(server, db, values):
    reply = server.export(cpu_profile(), metadata=[(VERSION, value) for value in values])

    assert reply.code == "INVALID_ARGUMENT"
    assert "upgrade" in reply.message.lower()
    assert len(values) > 1 or values[0] in reply.message.split(":")[0]
    assert db.count("profiles") == 0


def only_profile(request):
    return request.resource_profiles[0].scope_profiles[0].profiles[0]


def with_references():
    attributes = {"service.name": "api", "nested": {"list": ["x", {"deep": "y"}]}}
    sent = cpu_profile(resource=attributes, scope=Scope("scope", attributes={"mode": "fast"}))
    return otlp.build(sent, references=True), sent


def with_padded_lengths():
    sample = field(1, 1, 5) + field(3, 0, 5) + field(4, 7, 10)
    profile = field(1, field(1, 1, 5) + field(2, 0), 5) + field(2, sample, 5)
    tables = [(5, b""), (5, b"cpu"), (2, b""), (2, field(2, 4096)), (7, b""), (7, field(1, 1, 3))]
    dictionary = b"".join(field(number, entry, 5) for number, entry in tables)
    request = field(2, dictionary, 5) + field(1, field(2, field(2, profile, 5), 5), 5)
    samples = [Sample([Location(address=4096)], [7])]
    return request, Profile(samples, Resource(), Scope(), ("cpu", ""), ("", ""), 0, 0, 0)


def with_absent_tables():
    request = otlp.build(cpu_profile())
    for table in "mapping_table", "link_table", "attribute_table":
        request.dictionary.ClearField(table)
    return request, cpu_profile()


def with_no_dictionary():
    sent = Profile([Sample("", [3])], sample_type=("", ""), period_type=("", ""))
    request = otlp.build(sent)
    request.ClearField("dictionary")
    return request, sent


def with_zero_filled_ids():
    request = otlp.build(cpu_profile(profile_id=bytes(16)))
    request.dictionary.link_table[0].trace_id = bytes(16)
    request.dictionary.link_table[0].span_id = bytes(8)
    return request, cpu_profile()


def with_real_first_entries():
    """The eBPF profiler has put data at index 0 of the location and attribute tables."""
    request = otlp.build(Profile([Sample("f", [1], attributes={"thread.name": "main"})]))
    tables, sample = request.dictionary, only_profile(request).samples[0]
    for table in tables.location_table, tables.attribute_table, tables.function_table:
        table[0].CopyFrom(table[1])
    tables.location_table[0].lines[0].function_index = 0
    tables.stack_table[1].location_indices[0] = sample.attribute_indices[0] = 0
    return request, Profile([Sample("f", [1], attributes={"thread.name": "main"})])


def with_unknown_fields():
    request = otlp.build(cpu_profile())
    for message in request, request.dictionary, only_profile(request).samples[0]:
        message.MergeFromString(field(99, b"later") + field(100, 5))
    return request, cpu_profile()


def as_it_is(profile):
    return lambda: (profile, profile)


HABITS = {
    "string references": with_references,
    "padded lengths and explicit zeros": with_padded_lengths,
    "absent tables": with_absent_tables,
    "no dictionary": with_no_dictionary,
    "zero-filled ids": with_zero_filled_ids,
    "real first entries": with_real_first_entries,
    "unknown fields": with_unknown_fields,
    "invalid UTF-8": as_it_is(
        Profile([Sample(text(b"f\xff"), [1], attributes={"thread.name": text(b"cut \xe6\x97")})])
    ),
    "timestamps outside the window": as_it_is(
        Profile([Sample("f", [], [NOON - 3600 * SECOND, NOON + 3600 * SECOND])], duration=0)
    ),
    "no resource, period or time": as_it_is(
        Profile([Sample("f", [1])], period_type=("", ""), period=0, time=0, duration=0)
    ),
}


@pytest.mark.parametrize("habit", HABITS)
def test_habits_are_accepted_without_a_warning(server, db, habit):
    request, meant = HABITS[habit]()

    server.store(request)

    assert_same(db.export(), [meant])


def test_empty_requests_are_accepted(server, db):
    server.store(b"", field(1, b""), field(1, field(2, b"")), field(2, field(5, b"")))

    assert db.count("profiles") == 0


def with_first_string():
    request = otlp.build(cpu_profile())
    request.dictionary.string_table[0] = b"first"
    return request


def with_first_link():
    request = otlp.build(cpu_profile())
    request.dictionary.link_table[0].trace_id = LINK["trace_id"]
    request.dictionary.link_table[0].span_id = LINK["span_id"]
    return request


def with_first_mapping():
    request = otlp.build(Profile([Sample([Location([Line("f")], 7, Mapping("libc.so"))], [1])]))
    request.dictionary.mapping_table[0].CopyFrom(request.dictionary.mapping_table.pop())
    request.dictionary.location_table[1].mapping_index = 0
    return request


TWICE = [("key", 1), ("key", 2)]

# The request, and a word of its warning.
ODDITIES = {
    "short profile id": (cpu_profile(profile_id=b"abc"), "profile_id"),
    "long profile id": (cpu_profile(profile_id=b"x" * 40), "profile_id"),
    "short trace id": (Profile([Sample("f", [1], trace_id=b"T", span_id=b"S" * 8)]), "trace_id"),
    "long span id": (Profile([Sample("f", [1], trace_id=b"T" * 16, span_id=b"S" * 9)]), "span_id"),
    "duplicate resource key": (cpu_profile(resource=TWICE), "key"),
    "duplicate scope key": (cpu_profile(scope=Scope(attributes=TWICE)), "key"),
    "duplicate profile key": (cpu_profile(attributes=TWICE), "key"),
    "duplicate sample key": (Profile([Sample("f", [1], attributes=TWICE)]), "key"),
    "payload without a format": (cpu_profile(payload=b"data"), "original_payload"),
    "data in string 0": (with_first_string(), "string_table"),
    "data in link 0": (with_first_link(), "link_table"),
    "data in mapping 0": (with_first_mapping(), "mapping_table"),
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_oddities_are_kept_with_a_warning(server, db, oddity):
    request, word = ODDITIES[oddity]

    reply = server.export(request)

    assert (reply.code, reply.rejected) == ("OK", 0)
    assert word in reply.message
    assert_same(db.export(), otlp.decode(otlp.encode(request)))
