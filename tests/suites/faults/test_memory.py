"""The memory budget, against hostile sizes, endless novelty and overload."""

import asyncio
import itertools
import random
import resource
import time
import zlib
from collections import Counter
from dataclasses import replace

import grpc
import pytest
import zstandard

from support import corpus, otlp, wire
from support.model import NOON, cpu_profile, identity
from support.product import OWN_CONNECTION, Reply, wait_until
from support.senders import Senders
from support.wire import field
from workload import LONG, MIB, novel, stored

CAP = 2**30


@pytest.fixture
def capped(serve):
    """A server with default settings that cannot have more than CAP bytes of writable memory."""
    server = serve(wrapper=["prlimit", f"--data={CAP}"])
    yield server
    server.store(cpu_profile())
    assert server.peak_memory() < 512 * MIB


def bomb(compressor):
    return b"".join([*(compressor.compress(bytes(10**6)) for _ in range(1000)), compressor.flush()])


def in_profile(fields):
    return field(1, field(2, field(2, fields)))


def deep_value():
    return field(1, field(1, field(1, field(1, b"key") + field(2, wire.nested_value(100_000)))))


# The message, its encoding, and the limit that the refusal names.
HOSTILE = {
    "gzip of 1 GB": (lambda: bomb(zlib.compressobj(1, wbits=31)), "gzip", "max-request-size"),
    "zstd of 1 GB": (
        lambda: bomb(zstandard.ZstdCompressor().compressobj()),
        "zstd",
        "max-request-size",
    ),
    "100,000 nested values": (deep_value, None, "32"),
    "60 MiB of empty samples": (lambda: in_profile(field(2, b"") * 30 * MIB), None, "--memory"),
    "60 MiB of empty profiles": (
        lambda: field(1, field(2, field(2, b"") * 30 * MIB)),
        None,
        "--memory",
    ),
    "60 MiB of empty locations": (lambda: field(2, field(2, b"") * 30 * MIB), None, "--memory"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_sizes_are_refused_quickly(capped, db, name):
    make, encoding, limit = HOSTILE[name]
    message = make()
    before = capped.cpu_seconds()

    reply = (
        wire.call(capped.grpc, message, encoding=encoding)[0]
        if encoding
        else capped.export(message)
    )

    spent = capped.cpu_seconds() - before
    assert reply.code in ("RESOURCE_EXHAUSTED", "INVALID_ARGUMENT") and limit in reply.message
    assert db.count("profiles") == 0
    assert not LONG or spent < 1
    print(f"{name}: {spent:.2f} s of CPU, {capped.peak_memory() // MIB} MiB: {reply.message}")


def real_samples():
    """68,452 samples of javac, as if it had run on three threads."""
    (data,) = corpus.requests(corpus.CORPUS / "otlp" / "async-profiler-large.v1.10.pb.gz")
    request = otlp.messages()["Request"].FromString(data)
    samples = request.resource_profiles[0].scope_profiles[0].profiles[0].samples
    samples.extend(list(samples) * 2)
    assert len(samples) > 200_000
    return request.SerializeToString()


def distinct_stacks(count, depth):
    """One profile in which every sample has a stack and a timestamp of its own."""
    rng = random.Random(1)
    request = otlp.build(cpu_profile({f"f{i}": 1 for i in range(20_000)}))
    samples = request.resource_profiles[0].scope_profiles[0].profiles[0].samples
    table, stack = request.dictionary.stack_table, rng.sample(range(1, 20_000), depth)
    for i in range(count):
        stack = [rng.randint(1, 20_000) for _ in range(rng.randint(2, 12))] + stack
        del stack[12 : 12 + len(stack) - depth]
        samples.add(stack_index=len(table), timestamps_unix_nano=[NOON + i])
        table.add(location_indices=stack)
    return request.SerializeToString()


def of_30_mib(data):
    assert 30 * MIB < len(data) < 34 * MIB, len(data) / MIB
    return data


LARGE = {
    "200,000 real samples": real_samples,
    "30 MiB of stacks": lambda: of_30_mib(distinct_stacks(232_000, 56)),
}


def outline(data):
    """Like `identity`, but quick for millions of frames, which share their objects."""
    (profile,) = [profile for request in data for profile in otlp.decode(request)]
    locations = {id(at): at for sample in profile.samples for at in sample.stack}
    hashes = {key: hash(identity(at)) for key, at in locations.items()}
    samples = [
        hash((*(hashes[id(at)] for at in s.stack), repr((s.values, s.timestamps, s.attributes))))
        for s in profile.samples
    ]
    return len(samples), hash(tuple(samples)), identity(replace(profile, samples=[]))


@pytest.mark.parametrize("name", LARGE)
def test_large_requests_are_stored_whole(capped, db, name):
    if "real" in name and not corpus.SHARED.exists():
        pytest.skip("../shared is absent")
    data = LARGE[name]()

    capped.store(data)

    assert outline(otlp.unframe(db.run("export", "--format", "otlp").data)) == outline([data])
    print(f"{name}: {capped.cpu_seconds():.2f} s of CPU, {capped.peak_memory() // MIB} MiB")


def test_memory_levels_off_and_deduplication_stays_exact(serve, db):
    budget, count = 64 * MIB, 500 if LONG else 250
    server = serve("--memory", budget)
    with Senders(server, novel, 2) as senders:
        senders.await_more(count)
    numbers = senders.acknowledged
    tables = ["_strings", "_functions", "_locations", "_stacks"]
    expected = list(map(db.count, tables))
    assert db.count("stacks") >= 2000 * len(numbers)

    def send_again(server, offset):
        for number in numbers[offset::10]:
            server.store(novel(number), novel(number, 10**6 + number))
        assert list(map(db.count, tables)) == expected
        assert server.peak_memory() < budget * 1.1

    send_again(server, 0)
    print(f"{expected[-1]} stacks in {server.peak_memory() // MIB} MiB")
    server.kill()
    send_again(serve("--memory", budget), 1)
    assert set(stored(db).values()) == {1}


def test_1000_connections_at_twice_the_rate_that_it_can_store(serve, shim, db):
    budget, seconds = 128 * MIB, 30 if LONG else 4
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # The usual soft limit on descriptors, and a disk slow enough for Python to outrun the server.
    server = serve("--memory", budget, env=shim.env, wrapper=["prlimit", "--nofile=1024:"])
    shim.sync_delay = 300_000
    numbers, outcomes, acknowledged = itertools.count(1), Counter(), set()

    async def send(channel):
        number = next(numbers)
        try:
            await channel.unary_unary(otlp.EXPORT)(novel(number, samples=1000), timeout=5)
            acknowledged.add(number)
            outcomes["OK"] += 1
        except grpc.RpcError as error:
            outcomes[error.code().name] += 1

    async def offer(channels, rate, seconds):
        """Returns the rate of acknowledgements."""
        calls, start, before = [], time.monotonic(), len(acknowledged)
        for i in range(int(rate * seconds)):
            await asyncio.sleep(start + i / rate - time.monotonic())
            calls.append(asyncio.create_task(send(next(channels))))
        await asyncio.gather(*calls)
        return (len(acknowledged) - before) / (time.monotonic() - start)

    async def overload():
        channels = [grpc.aio.insecure_channel(server.grpc, OWN_CONNECTION) for _ in range(1000)]
        await asyncio.gather(*(channel.channel_ready() for channel in channels))
        capacity = await offer(itertools.cycle(channels), 1000, 1)
        await offer(itertools.cycle(channels), 2 * capacity, seconds)
        await asyncio.gather(*(channel.close() for channel in channels))
        return capacity

    capacity = asyncio.run(overload())

    shim.sync_delay = 0
    assert {"OK"} < set(outcomes) <= {"OK", "UNAVAILABLE", "DEADLINE_EXCEEDED"}
    assert server.peak_memory() < budget * 1.1
    wait_until(lambda: server.export(novel(10**6)) == Reply(), "it to recover")
    counts = stored(db)
    assert acknowledged <= set(counts) and set(counts.values()) == {1}
    print(f"{capacity:.0f} requests a second, {dict(outcomes)}, {server.peak_memory() // MIB} MiB")
