"""Each dictionary entry is stored once, by value."""

import random
from dataclasses import replace

from support import otlp
from support.generate import Generator
from support.model import NOON, Line, Location, Mapping, Profile, Sample, assert_same, cpu_profile

VIEWS = ["resources", "stacks", "locations", "functions", "mappings", "attributes"]


def sizes(db):
    return {name: db.count(name) for name in [*VIEWS, "_strings"]}


def later(profiles, step):
    """New profiles that need no new entry."""
    return [replace(profile, time=NOON + step) for profile in profiles]


def test_across_requests_revisions_and_restarts(serve, db):
    rng = random.Random(1)
    sent = Generator(3).profiles(10)
    server = serve()
    server.store(sent)
    expected = sizes(db)

    for step, revision in enumerate(otlp.REVISIONS):
        again = later(rng.sample(sent, len(sent)), step)
        server.store(otlp.encode(again, revision, rng=rng, references=revision == "1.10"))
        assert sizes(db) == expected
        server.kill() if step else server.stop()
        server = serve()

    server.stop()
    assert sizes(db.load(later(sent, 10))) == expected
    assert db.count("profiles") == 50


def test_across_senders(server, db):
    libc = Mapping("libc.so", 4096, 8192, attributes={"process.executable.build_id.gnu": "ab"})
    stack = [Location([Line("read")], 5000, libc), Location([Line("main")], 6000, libc)]
    for host in "abc":
        server.store(Profile([Sample(stack, [1], [], {"thread.name": "io"})], {"host.name": host}))

    assert db.rows("SELECT count(*), count(DISTINCT stack_id) FROM samples") == [(3, 1)]
    assert db.value("SELECT count(*) FROM mappings WHERE file = 'libc.so'") == 1
    assert db.value("SELECT count(*) FROM attributes WHERE key = 'thread.name'") == 1
    assert db.value("SELECT count(*) FROM functions WHERE name = 'read'") == 1


def test_the_order_of_attributes_does_not_make_a_new_entry(server, db):
    pairs = [("a", 1), ("b", 2)]
    for step, order in enumerate([pairs, pairs[::-1]]):
        stack = [Location([Line("f")], 1, Mapping("lib", attributes=order), order)]
        server.store(Profile([Sample(stack, [1])], order, time=NOON + step))

    query = "SELECT count(*), count(DISTINCT resource_id), count(DISTINCT stack_id) FROM samples"
    assert db.rows(query) == [(2, 1, 1)]


def test_repeated_and_unused_entries_are_not_stored(server, db):
    server.store(cpu_profile())
    expected = sizes(db)
    sent = Profile([Sample("main;work", [n]) for n in range(40)], {"service.name": "api"})
    request = otlp.build([sent, cpu_profile({"unused;stack": 1}, "unused")], rng=random.Random(1))
    del request.resource_profiles[1]

    server.store(request)

    assert sizes(db) == expected
    assert_same(db.export(), [cpu_profile(), sent])
