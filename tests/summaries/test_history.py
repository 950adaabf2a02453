"""History: summaries that stay when their samples go."""

import sqlite3
from contextlib import closing

import pytest

from support import pyroscope
from support.answers import Store, events, top_of
from support.model import SECOND, Profile, Sample, cpu_profile
from support.pods import Pods
from support.product import Database, wait_until
from support.summaries import (
    AT_ONCE,
    DAY,
    HOUR,
    MINUTE,
    expired,
    hours_ago,
    status,
    summarized,
)

YEAR, FOR_EVER = ("--history", "365d"), ("--history", "36500d")
TICK = 10_000_000
START = hours_ago(6)


def shop(start=START, minutes=(0, 1, 2, 61, 125)):
    """Few enough samples that their summaries lose nothing."""
    return [
        Profile(
            [
                Sample(f"main;{service}", [3 + minute], attributes={"thread.name": "main"}),
                Sample("main;log;write", [2], attributes={"thread.name": "logger"}),
            ],
            {"service.name": service, "host.name": host},
            time=start + minute * MINUTE,
        )
        for minute in minutes
        for service, host in [("api", "a"), ("api", "b"), ("billing", "b")]
    ]


def truth(profiles, **selection):
    return top_of(events(profiles, **selection))


@pytest.fixture
def history(db, serve):
    """A store in which the shop is history, and whose server drops nothing more."""
    db.load(shop())
    with serve(*YEAR, *AT_ONCE) as server:
        expired(server)
    return Store(serve())


def test_every_report_answers_and_says_so(history, db):
    profiles, answer = shop(), history.ask("top")
    second_hour = {"start": START + HOUR, "to": START + 2 * HOUR}

    assert (answer["history"], answer["margin"], answer["profiles"]) == (True, 0, len(profiles))
    assert "history" in history.notes() and "history" in db.run("top").stderr
    assert history.top() == truth(profiles)
    assert history.top(**second_hour) == truth(profiles, **second_hour)
    logger = truth(profiles, matchers=[("thread.name", "=", "logger")])
    assert history.top(select='{thread.name="logger"}') == logger
    assert history.groups("host.name") == {"a": 214 * TICK, "b": 428 * TICK}
    points = history.ask("timeline", step="1h", function="write")["series"][0]["points"]
    assert points == [18 * TICK, 6 * TICK, 6 * TICK]
    assert history.ask("values", key="service_name")["rows"] == [
        {"value": "api"},
        {"value": "billing"},
    ]
    assert status(history.server)["history_earliest"] == START
    for report in ("profiles", "heatmap"):
        assert "history has no single profiles" in history.notes(report)
    assert "no sample is in that time range" in history.notes("profiles")


def test_grafana_finds_it(history):
    kind, start = "process_cpu:cpu:nanoseconds:cpu:nanoseconds", START // 10**6
    asked = {"profileTypeID": kind, "start": start, "end": start + DAY // 10**6}
    reply = pyroscope.post(history.server, "SelectMergeStacktraces", asked)
    stats = pyroscope.call(history.server, "GetProfileStats")

    assert int(reply.json()["flamegraph"]["total"]) == 642 * TICK
    assert "history" in reply.headers["Profstore-Note"]
    assert stats["dataIngested"] and int(stats["oldestProfileTime"]) == start


def test_plain_sql_reads_its_totals_and_table_functions_its_stacks(history, db):
    totals = db.shell(
        "SELECT service_name, sum(total_ns) AS ns, sum(profile_count) AS n FROM history"
        f" WHERE time_unix_nano < {START + HOUR} AND kind = 'cpu' GROUP BY 1"
    )
    query = "SELECT value FROM folded('{service_name=\"billing\"}') WHERE folded = 'main;billing'"

    assert [tuple(row.values()) for row in totals] == [
        ("api", 36 * TICK, 6),
        ("billing", 18 * TICK, 3),
    ]
    assert db.run("sql", "--format", "json", query).json() == [{"value": 204 * TICK}]
    assert db.count("samples") == 0


def test_a_range_with_both_counts_nothing_twice(history):
    late = shop(START + 30 * SECOND, minutes=(1, 200))
    history.load(late)
    for more in ({}, {"estimate": "always"}):
        assert history.top(**more) == truth(shop() + late)
        summarized(history.server)
    assert not history.ask("top", start=START + 3 * HOUR)["history"]


def test_only_zero_erases_it(history, db, serve):
    assert status(history.server)["history"] == 365 * 86400
    history.server.stop()
    server = serve("--history", "0")
    wait_until(lambda: not db.count("_summary_blocks") and not db.count("functions"))

    assert Store(server).ask("top")["empty"] and status(server)["history"] == 0


def test_without_it_summaries_go_with_their_samples(db, serve):
    db.load(shop())
    with serve() as server:
        summarized(server)
    store = expired(serve(*AT_ONCE))

    assert store.ask("top", estimate="always")["empty"]
    wait_until(lambda: not db.count("_summaries") and not db.count("_summary_chunks"))


def test_it_ages_by_the_profiles_own_times(db, serve):
    days = {"too-old": -400, "old": -300, "recent": -1, "stray": 20000}
    db.load([cpu_profile({"main": 1}, name, time=START + n * DAY) for name, n in days.items()])
    with serve(*YEAR, *AT_ONCE) as server:
        store = expired(server)
        wait_until(lambda: store.groups("service_name").keys() == days.keys() - {"too-old"})
    store = Store(serve("--history", "1ms"))  # by which time the stray one's arrival is long past
    wait_until(lambda: store.ask("top")["empty"])


def test_delete_reaches_it(history, db):
    billing = ("--select", '{service.name="billing"}', "--format", "json")
    assert db.run("delete", *billing, "--dry-run").json()[0]["profiles"] == 5
    assert history.top() == truth(shop())

    db.run("delete", *billing)
    db.run("delete", "--from", START + MINUTE, "--to", START + 2 * HOUR)
    kept = [p for p in shop(minutes=(0, 125)) if p.resource.attributes["service.name"] == "api"]

    assert history.top() == truth(kept)
    assert db.value("SELECT sum(profile_count) FROM history") == 4
    wait_until(lambda: "billing" not in db.column("SELECT text FROM _strings"))
    db.run("check")


def test_backup_and_salvage_include_it(history, db, tmp_path):
    history.load(shop(minutes=(200,)))
    expected = db.run("top", "--format", "json").json()
    for command in ("backup", "salvage"):
        copy = Database(tmp_path / f"{command}.db")
        db.run(command, copy.path)
        copy.run("check")
        assert copy.run("top", "--format", "json").json() == expected
        assert copy.run("status", "--format", "json").json()["history"] == 365 * 86400


def test_damage_to_it_is_found_and_costs_only_that_summary(history, db, tmp_path):
    history.server.stop()
    with closing(sqlite3.connect(db.path)) as connection, connection:
        connection.execute(
            "UPDATE _summary_layers SET data = substr(data, 1, 9) WHERE id = 16 * ("
            " SELECT min(own.id) FROM _summaries own JOIN _summary_blocks b ON b.id = block"
            " WHERE parent >= 0 AND NOT has_children)"
        )
    copy = Database(tmp_path / "copy.db")
    checked, salvaged = db.run("check", status=1), db.run("salvage", copy.path, status=None)

    assert "the history of" in checked.stdout + checked.stderr
    assert "history" in salvaged.stdout + salvaged.stderr
    assert copy.value("SELECT sum(profile_count) FROM history") == 15 - 6
    copy.run("check")


@pytest.mark.parametrize("seed", [1, 2])
def test_snapshots_and_dumps_keep_their_meaning(db, serve, seed):
    pods = Pods(seed)
    db.load(*pods.requests())
    store = expired(serve(*FOR_EVER, *AT_ONCE))
    for kind in ("cpu", "alloc", "lock"):
        assert store.folded(type=kind) == pods.truth(kind)
    means = pods.truth("inuse", key=lambda fact, _: fact.service)
    assert store.groups("service_name", type="inuse") == pytest.approx(means, rel=0.2)
