"""Several frame patterns at once, and events with and without timestamps."""

from support.fleet import small_fleet
from support.model import NOON, SECOND, cpu_profile

TICK = 10_000_000


def leaves(db, *options):
    rows = db.run("top", "--format", "json", *options).json()
    return {row["function"]: row["self"] // TICK for row in rows if row["self"]}


def test_each_focus_and_search_must_match_some_frame(db):
    db.load([cpu_profile({"main;a;b;ab": 1, "main;a;only_a": 2, "main;b;only_b": 4})])
    assert leaves(db, "--focus", "^a$") == {"ab": 1, "only_a": 2}
    assert leaves(db, "--focus", "^a$", "--focus", "^b$") == {"ab": 1}
    assert leaves(db, "--focus", "^b$\n^a$") == {"ab": 1}
    assert leaves(db, "--focus", "^a$", "--search", "only") == {"only_a": 2}
    assert leaves(db, "--search", "only", "--search", "_b") == {"only_b": 4}
    assert leaves(db, *["--focus", "main"] * 31, "--search", "only_a") == {"only_a": 2}
    assert "at most 32" in db.run("top", *["--focus", "main"] * 33, status=2).stderr


def test_the_heat_map_tells_what_has_no_timestamps(db, serve):
    server = serve(db=db.load(small_fleet()))
    period = NOON + 28 * SECOND, NOON + 58 * SECOND
    timed, untimed = db.rows(
        "SELECT total(value_ns) FILTER (WHERE event_time_unix_nano IS NOT NULL), "
        "total(value_ns) FILTER (WHERE event_time_unix_nano IS NULL) FROM events "
        "WHERE kind = 'cpu' AND coalesce(event_time_unix_nano, time_unix_nano) BETWEEN ? AND ?",
        *period,
    )[0]
    answer = server.get("/api/v1/heatmap?seconds=30").json()
    assert (int(answer["start"]), len(answer["columns"])) == (period[0], 30)
    assert (answer["total"], answer["untimed"]) == (timed, untimed)
    assert timed > 0 < untimed
    assert "without timestamps" in answer["notes"][-1]
    top = server.get(f"/api/v1/top?timestamped=true&from={period[0]}&to={period[1]}").json()
    assert top["total"] == timed
