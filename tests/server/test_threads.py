"""Senders, readers and a stop, all at once."""

import pytest

from support import otlp, wire
from support.generate import Generator
from support.model import assert_same
from support.product import Reply
from support.senders import Senders

TORN = """
SELECT count(*) FROM profiles p
WHERE sample_count <> (SELECT count(*) FROM samples s WHERE s.profile_id = p.profile_id)
"""


@pytest.mark.threaded
def test_readers_see_whole_requests_during_ingest(server, db):
    # Requests come round again, so that retries race with their originals.
    batches = [Generator(seed, extreme=False).profiles(3) for seed in range(10)]
    requests = list(map(otlp.encode, batches))
    encodings = list(wire.COMPRESSORS)

    with Senders(server, lambda i: requests[i // 3 % len(requests)], threads=6) as senders:
        for i, request in enumerate(requests):
            encoding = encodings[i % len(encodings)]
            message = wire.COMPRESSORS[encoding](request)
            assert wire.call(server.grpc, message, encoding=encoding)[0] == Reply()
            assert server.export(b"\xff").code == "INVALID_ARGUMENT"
            assert server.get("/healthz").status == 200
            assert db.shell("SELECT count(*) % 3 AS odd FROM profiles") == [{"odd": 0}]
            assert db.value(TORN) == 0
        senders.await_more(10)
        server.stop()

    assert_same(db.export(), [profile for batch in batches for profile in batch])
