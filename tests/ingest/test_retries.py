"""A retried profile is stored once, and a different one is never taken for a retry."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from support import otlp
from support.generate import Generator
from support.model import (
    NOON,
    Entity,
    Line,
    Location,
    Mapping,
    Profile,
    Quantity,
    Resource,
    Sample,
    Scope,
    assert_same,
    cpu_profile,
)

ID = b"I" * 16

# One of each thing that tells a retry from a new profile.
RECOGNISABLE = [
    cpu_profile(),
    cpu_profile(time=0, profile_id=ID),
    Profile([Sample("f", [], [NOON])], time=0),
]


def test_a_retry_is_stored_once(server, db):
    server.store(*RECOGNISABLE)
    ids = db.column("SELECT profile_id FROM profiles")

    server.store(*RECOGNISABLE, RECOGNISABLE)

    assert_same(db.export(), RECOGNISABLE)
    assert db.column("SELECT profile_id FROM profiles") == ids


def test_a_retry_after_a_restart_or_a_crash(serve, db):
    first = serve()
    first.store(RECOGNISABLE)
    first.stop()
    second = serve()
    second.store(RECOGNISABLE, cpu_profile(service="later"))
    second.kill()

    serve().store(RECOGNISABLE, cpu_profile(service="later"))

    assert_same(db.export(), [*RECOGNISABLE, cpu_profile(service="later")])


def test_a_retry_in_another_batch_dictionary_and_revision(server, db):
    rng = random.Random(1)
    sent = Generator(2, extreme=False).profiles(12)
    server.store(sent[:8])

    for revision in otlp.REVISIONS:
        batch = rng.sample(sent, len(sent))
        server.store(otlp.encode(batch, revision, rng=rng, references=revision == "1.10"))

    assert_same(db.export(), sent)


def test_a_retry_that_overtakes_its_original(server, db):
    sent = [cpu_profile(time=NOON + i) for i in range(10)]

    with ThreadPoolExecutor(8) as senders:
        list(senders.map(server.store, [profile for profile in sent for _ in range(8)]))

    assert_same(db.export(), sent)


def test_as_many_copies_are_kept_as_one_request_held(server, db):
    for copies, stored in (2, 2), (1, 2), (2, 2), (3, 3):
        server.store([cpu_profile()] * copies)
        assert db.count("profiles") == stored


def test_a_profile_without_time_id_or_timestamps_is_always_new(server, db):
    sent = cpu_profile(time=0)

    server.store(sent, sent, [sent, sent])

    assert_same(db.export(), [sent] * 4)
    assert db.value("SELECT count(DISTINCT profile_id) FROM profiles") == 4


def variations(value, **changes):
    return [replace(value, **{name: changed}) for name, changed in changes.items()]


def test_profiles_that_differ_in_any_one_field_are_all_kept(server, db):
    line, mapping = Line("f"), Mapping("lib")
    lines = variations(
        line, function="g", file="x", line=1, column=1, system_name="x", start_line=1
    )
    mappings = variations(
        mapping, filename="x", memory_start=1, memory_limit=1, file_offset=1, attributes={"k": 1}
    )
    location = Location([line], 0, mapping)
    locations = variations(location, lines=[line, line], address=1, attributes={"k": 1})
    locations += [replace(location, lines=[other]) for other in lines]
    locations += [replace(location, mapping=other) for other in mappings]

    sample = Sample([location], [1], [NOON], {"k": 1}, b"T" * 16, b"S" * 8)
    values = [
        2,
        1.0,
        True,
        "1",
        b"1",
        [1],
        {"k": 1},
        None,
        Quantity(1, "By"),
        0.0,
        -0.0,
        "",
        b"",
        [],
        {},
    ]
    samples = variations(sample, values=[2], timestamps=[NOON + 1], trace_id=ID, span_id=ID[:8])
    samples += variations(
        sample, values=[], timestamps=[], stack=[location] * 2, attributes={"j": 1}
    )
    samples += [replace(sample, stack=[other]) for other in locations]
    samples += [replace(sample, attributes={"k": value}) for value in values]

    entities = variations(Entity(), type="x", id_keys=["x"], description_keys=["x"], schema_url="x")
    resources = variations(Resource(), attributes={"k": 1}, dropped=1, schema_url="x")
    resources += [Resource(entities=[entity]) for entity in [Entity(), *entities]]
    scopes = variations(
        Scope(), name="x", version="x", attributes={"k": 1}, dropped=1, schema_url="x"
    )

    base = Profile([sample], profile_id=ID, payload_format="a", payload=b"b")
    sent = [base, *variations(base, period=1, time=NOON + 1, duration=1, profile_id=b"J" * 16)]
    sent += variations(base, attributes={"k": 1}, dropped=1, payload_format="x", payload=b"x")
    sent += variations(base, sample_type=("x", "count"), period_type=("x", "nanoseconds"))
    sent += variations(base, sample_type=("samples", "x"), period_type=("cpu", "x"), profile_id=b"")
    sent += [replace(base, payload_format="ab", payload=b"")]
    sent += [replace(base, resource=other) for other in resources]
    sent += [replace(base, scope=other) for other in scopes]
    sent += [replace(base, samples=[other]) for other in samples]
    sent += [replace(base, samples=two) for two in ([sample, samples[0]], [samples[0], sample])]
    sent += [replace(base, samples=[replace(sample, values=[1, 1], timestamps=[NOON] * 2)])]
    sent += [replace(base, samples=[sample, sample])]

    for profile in sent:
        assert server.export(profile).code == "OK"

    assert_same(db.export(), sent)


def test_importing_a_file_twice_stores_it_once(db):
    assert_same(db.load(RECOGNISABLE).load(RECOGNISABLE).export(), RECOGNISABLE)
