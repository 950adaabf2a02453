"""History against the exact answers of a store that keeps everything."""

import random

import pytest

from support import otlp
from support.answers import Store
from support.model import SECOND
from support.product import Database, wait_until
from support.summaries import (
    AT_ONCE,
    HOUR,
    MINUTE,
    Tally,
    compare,
    expired,
    generate,
    hours_ago,
    random_question,
    status,
    summarized,
)
from support.synthetic import INUSE, Recording

YEAR = ("--history", "365d")
START = hours_ago(20)


@pytest.mark.parametrize("seed", [11, 12, 13])
def test_random_questions_with_kills_and_deletions(db, serve, tmp_path, seed):
    rng, tally = random.Random(seed), Tally()
    whole = Database(tmp_path / "whole.db")
    ends = [START + minutes * MINUTE for minutes in (1, 62, 3, 200, 61)]
    for step, end in enumerate(ends):
        requests = generate(end, seed=seed, events=40, services=2)
        for each in (db, whole):
            each.run("import", "-", stdin=requests)
            if step == 3:
                each.run("delete", "--select", '{process.pid="1200"}', "--to", START + 2 * HOUR)
        if step < 4:
            # The size limit keeps its summaries coarse, so that they are estimates.
            server = serve(*YEAR, *AT_ONCE, "--max-size", "6MB")
            wait_until(lambda: db.value("SELECT next_part FROM _summary_state") > 1)
            if step % 2:
                expired(server)
            server.kill()
    ours, theirs = Store(serve()), Store(serve(db=whole))
    times = [START + minutes * MINUTE for minutes in (-5, 1, 2, 30, 61, 62, 199, 300)]
    for _ in range(25):
        options, is_exact = random_question(rng, times)
        compare(tally, theirs.ask("top", **options), ours.ask("top", **options), is_exact)
    tally.assert_sound()
    db.run("check")


def test_the_size_limit_covers_both_and_drops_samples_first(db, serve):
    server, limit = serve(*YEAR, "--max-size", "4MB"), 4_000_000
    sent = 0
    for minute in range(14):
        data = generate(START + minute * MINUTE, services=1, senders=1, events=100)
        for request in otlp.unframe(data):
            wait_until(lambda request=request: server.export(request).code == "OK")
        sent += 12 * 8 * 100 * SECOND // 20
        now = status(server)
        assert now["file_bytes"] + now["wal_bytes"] <= 1.1 * limit
    answer = Store(server).ask("top")

    assert answer["history"] and answer["total"] == sent and status(server)["samples"] > 0


def test_more_snapshots_than_are_weighed_one_by_one(db, serve):
    """Twenty processes, half of which stop early, each with a heap that grows."""
    rng, recording = random.Random(3), Recording()
    for tick in range(7500):
        for pod in range(20 if tick < 4000 else 10):
            counts = {"main;cache": 50 + tick // 100, f"main;buffer{pod % 3}": rng.randrange(1, 60)}
            resource = {"service.name": "api", "k8s.pod.name": f"pod-{pod}"}
            recording.add(resource, counts, START + tick * 8 * SECOND + pod, 0, INUSE)
    recording.store(db)
    questions = [{}, {"start": START + 10 * MINUTE + SECOND, "to": START + 16 * HOUR + 20 * SECOND}]

    def answers(store, **more):
        timeline = store.ask("timeline", step="1h", **more)["series"][0]["points"]
        return [*(store.folded(**question, **more) for question in questions), timeline]

    def assert_close(found):
        for ours, theirs, tolerance in zip(found, exact, (0.1, 0.1, 0.01), strict=True):
            assert ours == pytest.approx(theirs, rel=tolerance)
        for ours, theirs in zip(found[:2], exact[:2], strict=True):
            assert sum(ours.values()) == pytest.approx(sum(theirs.values()), rel=0.001)

    with serve() as server:
        store = summarized(server)
        exact = answers(store)
        assert_close(answers(store, estimate="always"))
    assert_close(answers(expired(serve(*YEAR, *AT_ONCE))))
