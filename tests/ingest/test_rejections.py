"""Bad data is refused with its cause, and costs nothing else."""

import random

import pytest

from support import otlp, wire
from support.generate import Generator
from support.model import (
    NOON,
    Line,
    Location,
    Mapping,
    Profile,
    Quantity,
    Sample,
    Scope,
    assert_same,
    cpu_profile,
)
from support.wire import field

NESTING_LIMIT = 32
NEIGHBOURS = [cpu_profile(service="before"), cpu_profile(service="after")]


def request_with_a_victim(revision="1.10"):
    """Three profiles. The middle one alone uses the last entry of every table but the strings'."""
    mapping = Mapping("victim.so", attributes={"of mapping": 1})
    location = Location([Line("victim")], 1, mapping, {"of location": 1})
    sample = Sample([location], [1], [], {"of sample": 1}, b"T" * 16, b"S" * 8)
    scope = Scope("victim", attributes={"of scope": "x"})
    victim = Profile([sample], {"of resource": "x"}, scope, attributes={"own": Quantity(1, "By")})
    return otlp.build([NEIGHBOURS[0], victim, NEIGHBOURS[1]], revision, references=True)


RESOURCE = "resource_profiles.1"
SCOPE = f"{RESOURCE}.scope_profiles.0"
PROFILE = f"{SCOPE}.profiles.0"

# Every index of the protocol, and the table that it points into.
INDICES = {
    f"{RESOURCE}.resource.attributes.0.key_strindex": "string",
    f"{RESOURCE}.resource.attributes.0.value.string_value_strindex": "string",
    f"{SCOPE}.scope.attributes.0.key_strindex": "string",
    f"{SCOPE}.scope.attributes.0.value.string_value_strindex": "string",
    f"{PROFILE}.sample_type.type_strindex": "string",
    f"{PROFILE}.sample_type.unit_strindex": "string",
    f"{PROFILE}.period_type.type_strindex": "string",
    f"{PROFILE}.period_type.unit_strindex": "string",
    f"{PROFILE}.attribute_indices.0": "attribute",
    f"{PROFILE}.samples.0.stack_index": "stack",
    f"{PROFILE}.samples.0.link_index": "link",
    f"{PROFILE}.samples.0.attribute_indices.0": "attribute",
    "dictionary.stack_table.-1.location_indices.0": "location",
    "dictionary.location_table.-1.mapping_index": "mapping",
    "dictionary.location_table.-1.attribute_indices.0": "attribute",
    "dictionary.location_table.-1.lines.0.function_index": "function",
    "dictionary.function_table.-1.name_strindex": "string",
    "dictionary.function_table.-1.system_name_strindex": "string",
    "dictionary.function_table.-1.filename_strindex": "string",
    "dictionary.mapping_table.-1.filename_strindex": "string",
    "dictionary.mapping_table.-1.attribute_indices.0": "attribute",
    "dictionary.attribute_table.-1.key_strindex": "string",
    "dictionary.attribute_table.-1.unit_strindex": "string",
    "dictionary.attribute_table.-1.value.string_value_strindex": "string",
}


def assign(message, path, value):
    *steps, last = path.split(".")
    for step in steps:
        message = getattr(message, step) if step.isidentifier() else message[int(step)]
    if last.isidentifier():
        setattr(message, last, value)
    else:
        message[int(last)] = value


def test_a_bad_index_rejects_only_its_profile(server, db):
    for path, table in INDICES.items():
        name = [step for step in path.split(".") if step.isidentifier()][-1]
        size = len(getattr(request_with_a_victim().dictionary, f"{table}_table"))
        for index in size, -1, 2**31 - 1:
            request = request_with_a_victim()
            assign(request, path, index)

            reply = server.export(request)

            assert (reply.code, reply.rejected) == ("OK", 1), (path, index, reply)
            assert name in reply.message and str(index) in reply.message, (path, index, reply)

    assert_same(db.export(), NEIGHBOURS)
    assert db.value("SELECT count(*) FROM frames WHERE function = 'victim'") == 0


def test_a_bad_index_that_nothing_uses_rejects_nothing(server, db):
    request = otlp.build(NEIGHBOURS)
    request.dictionary.stack_table.add(location_indices=[1000])
    request.dictionary.location_table.add(mapping_index=1000)
    request.dictionary.function_table.add(name_strindex=1000)

    reply = server.export(request)

    assert (reply.code, reply.rejected) == ("OK", 0)
    assert_same(db.export(), NEIGHBOURS)


@pytest.mark.parametrize("revision", otlp.REVISIONS)
def test_malformed_samples_reject_only_their_profiles(server, db, revision):
    good = Sample("f", [1])
    bad = [Sample("f"), Sample("f", [1], [NOON, NOON]), Sample("f", [1, 2, 3], [NOON, NOON])]
    victims = [Profile([good, sample], profile_id=b"I" * 16) for sample in bad]

    for victim in victims:
        reply = server.export(otlp.encode([NEIGHBOURS[0], victim, NEIGHBOURS[1]], revision))
        assert (reply.code, reply.rejected) == ("OK", 1)
        assert "values" in reply.message and "timestamps" in reply.message
    assert server.export(otlp.encode(victims, revision)).rejected == 3

    assert_same(db.export(), NEIGHBOURS)


def test_the_reply_to_many_rejections_is_short(server):
    reply = server.export([Profile([Sample("f")])] * 3000)

    assert reply.rejected == 3000
    assert len(reply.message) < 4096


def test_undecodable_requests_are_invalid(server, db):
    whole = otlp.encode(NEIGHBOURS)
    overlong = wire.varint(1 << 3 | 2) + wire.varint(2**31)

    for data in whole[:-1], whole + b"\x0a", b"\xff" * 20, b"\0\0", overlong, b'{"a": 1}':
        reply = server.export(data)
        assert reply.code == "INVALID_ARGUMENT", data
        assert reply.message

    assert db.count("profiles") == 0


def test_damaged_requests_get_a_final_answer(server, db):
    rng = random.Random(1)
    whole = otlp.encode(Generator(5).profiles(2), references=True)
    codes = set()
    for _ in range(150):
        data = bytearray(whole)
        data[rng.randrange(len(data))] = rng.randrange(256)
        codes.add(server.export(bytes(data)).code)

    assert codes == {"OK", "INVALID_ARGUMENT"}
    server.stop()
    db.run("check")


def nested(depth, kind):
    value = 1
    for _ in range(depth):
        value = [value] if kind is list else {"k": value}
    return value


@pytest.mark.parametrize("kind", [list, dict])
def test_nesting_within_the_limit_is_kept(server, db, kind):
    attributes = {"deep": nested(NESTING_LIMIT - 2, kind)}
    sent = [cpu_profile(resource=attributes, attributes=attributes)]

    server.store(sent)

    assert_same(db.export(), sent)


@pytest.mark.parametrize("kind", [list, dict])
def test_nesting_past_the_limit_is_invalid_anywhere(server, db, kind):
    for depth in NESTING_LIMIT + 1, 5000:
        value = wire.nested_value(depth, kind)
        pair = field(1, b"key") + field(2, value)
        places = {
            "resource": field(1, field(1, field(1, pair))),
            "scope": field(1, field(2, field(1, field(3, pair)))),
            "an attribute that nothing uses": field(2, field(6, field(2, value))),
        }
        for place, addition in places.items():
            reply = server.export(otlp.encode(NEIGHBOURS) + addition)
            assert reply.code == "INVALID_ARGUMENT", (place, depth)
            assert str(NESTING_LIMIT) in reply.message

    assert db.count("profiles") == 0


def test_calls_that_are_not_exports(server):
    logs = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"

    assert wire.call(server.grpc, b"", path=logs)[0].code == "UNIMPLEMENTED"
    assert wire.call(server.grpc, None)[0].code in ("INVALID_ARGUMENT", "UNIMPLEMENTED")
    server.store(cpu_profile())


def test_a_failing_sender_cannot_flood_the_log(server):
    for i in range(100):
        bad_index = request_with_a_victim()
        assign(bad_index, f"{PROFILE}.samples.0.stack_index", 1000 + i)
        for request in b"\xff" * (i + 1), bad_index, cpu_profile(profile_id=b"%d" % i):
            assert server.export(request).message
        wire.call(server.grpc, b"junk", encoding="zstd")
        wire.call(server.grpc, b"junk", encoding=f"unknown-{i}")
    server.stop()

    assert "stack_index" in server.log
    assert len(server.log.splitlines()) < 50, server.log


def test_a_senders_text_cannot_forge_log_lines(server):
    key = "key\nforged line \x1b[2J"

    assert server.export(cpu_profile(resource=[(key, 1), (key, 2)])).message
    server.stop()

    assert "\nforged" not in server.log and "\x1b" not in server.log
