"""Each compression that gRPC senders use, inflated under a cap."""

import gzip

import grpc
import pytest
import zstandard

from support import otlp, wire
from support.generate import Generator
from support.model import assert_same, cpu_profile
from support.product import Reply

each_encoding = pytest.mark.parametrize("encoding", wire.COMPRESSORS)
LIMIT = 2**20


def send(server, data, encoding):
    message = wire.COMPRESSORS[encoding](data) if encoding else data
    return wire.call(server.grpc, message, encoding=encoding)[0]


def request_of_size(size):
    def padded(padding):
        return otlp.encode(cpu_profile(payload_format="raw", payload=bytes(padding)))

    request = padded(2 * size - len(padded(size)))
    assert len(request) == size
    return request


@each_encoding
def test_compressed_requests_are_stored(server, db, encoding):
    sent = Generator(encoding).profiles(4) + otlp.decode(request_of_size(300_000))

    assert send(server, otlp.encode(sent), encoding) == Reply()
    assert send(server, b"", encoding) == Reply()

    assert_same(db.export(), sent)


def test_a_grpc_librarys_own_compression(server, db):
    sent = [cpu_profile({"main;" + "long" * 500: n}) for n in (1, 2)]

    assert server.export(sent[0], compression=grpc.Compression.Gzip) == Reply()
    assert server.export(sent[1], compression=grpc.Compression.Deflate) == Reply()

    assert_same(db.export(), sent)


def test_streams_of_several_frames(server, db):
    sent = {"gzip": cpu_profile(service="gzip"), "zstd": cpu_profile(service="zstd")}
    for encoding, compress in ("gzip", gzip.compress), ("zstd", zstandard.compress):
        data = otlp.encode(sent[encoding])
        message = compress(data[:50]) + compress(data[50:])
        assert wire.call(server.grpc, message, encoding=encoding)[0] == Reply()

    assert_same(db.export(), list(sent.values()))


def test_the_cap_holds_to_the_byte(serve, db):
    server = serve("--max-request-size", "1MiB")
    for encoding in None, *wire.COMPRESSORS:
        assert send(server, request_of_size(LIMIT), encoding) == Reply(), encoding
        reply = send(server, request_of_size(LIMIT + 1), encoding)
        assert reply.code == "RESOURCE_EXHAUSTED", encoding
        assert not encoding or "max-request-size" in reply.message

    assert db.count("profiles") == 1


def test_damaged_streams_are_invalid(server, db):
    for encoding, compress in wire.COMPRESSORS.items():
        whole = compress(otlp.encode(cpu_profile()))
        for message in whole[:-5], whole[:10] + b"\xff" * 40:
            reply, _ = wire.call(server.grpc, message, encoding=encoding)
            assert reply.code == "INVALID_ARGUMENT", (encoding, reply)

    assert db.count("profiles") == 0


def test_a_checksum_that_differs_is_invalid(server, db):
    """The damage is in stored bytes, so that only the checksum can reveal it."""
    data = otlp.encode(cpu_profile({"main;unique-name": 1}))
    for encoding, message in (
        ("gzip", gzip.compress(data, 0)),
        ("snappy", wire.COMPRESSORS["snappy"](data)),
    ):
        damaged = message.replace(b"unique", b"UNIQUE")
        assert damaged != message
        assert wire.call(server.grpc, damaged, encoding=encoding)[0].code == "INVALID_ARGUMENT"

    assert db.count("profiles") == 0
