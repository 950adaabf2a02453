"""Finding an imported file again, undoing its import, and what exports are called and hold."""

import re
from urllib.parse import urlencode

from support import otlp
from support.model import NOON, SECOND, cpu_profile
from support.product import Database


def upload(server, data):
    return server.request("POST", "/api/v1/import?track=true", data).json()


def undo(server, receipt):
    return server.request("POST", f"/api/v1/import/undo?receipt={receipt}", b"")


def selected(server, outcome):
    rows = server.get("/api/v1/top?profile=" + ",".join(outcome["profile_ids"])).json()["rows"]
    return {row["function"] for row in rows}


def test_an_import_names_its_profiles_and_undoes_only_its_own(server):
    shared_id = b"i" * 16
    old = cpu_profile({"old": 1})
    server.store([old, cpu_profile({"neighbour": 1}, "web", profile_id=shared_id)])
    timeless = [upload(server, f"{name} 1".encode()) for name in ("one", "two")]
    assert [selected(server, each) for each in timeless] == [{"one"}, {"two"}]

    mixed = upload(server, otlp.frame([old], [cpu_profile({"new": 2}, profile_id=shared_id)]))
    assert (mixed["stored"], mixed["duplicates"]) == (1, 1)
    assert selected(server, mixed) >= {"old", "new"}
    for outcome in (mixed, timeless[0], mixed):
        assert undo(server, outcome["receipt"]).json() == {"profiles": 1}
    left = server.db.column("SELECT leaf FROM samples JOIN stacks USING (stack_id) ORDER BY 1")
    assert left == ["neighbour", "old", "two"]

    assert upload(server, otlp.frame([old]))["receipt"] == ""
    assert [undo(server, receipt).status for receipt in ("0" * 32, "", "zz")] == [404, 400, 400]


def test_a_file_with_more_profiles_than_a_selection_takes_lists_none(server):
    many = [cpu_profile(time=NOON + n * SECOND) for n in range(1001)]
    outcome = upload(server, otlp.frame(many))
    assert outcome["profile_ids"] == []
    assert undo(server, outcome["receipt"]).json() == {"profiles": 1001}
    assert server.db.count("profiles") == 0


def test_exports_are_named_by_their_selection(server):
    def name(**selection):
        period = {"from": NOON, "to": NOON + 60 * SECOND, "format": "pprof"}
        reply = server.get("/api/v1/export?" + urlencode(period | selection))
        return reply.headers["Content-Disposition"].removeprefix("attachment; filename=")

    plain = name(select="service_name=api", type="cpu")
    assert re.fullmatch(r"api-cpu-20260101T120000Z-\w{6}\.pb\.gz", plain)
    others = [
        name(select="service_name=api", type="cpu", focus="a"),
        name(select="service_name=api", type="cpu", focus="b"),
        name(select="service_name!=api", type="cpu"),
        name(select='{a="../\\"x\\"\\né;"}', type="cpu"),
    ]
    assert len({plain, *others}) == 5
    assert all(re.fullmatch(r"\w[\w.-]+", each, re.ASCII) for each in others), others


def test_a_pprof_export_of_counts_holds_every_period(db, tmp_path):
    timed = cpu_profile({"t": 10**9}, "timed", sample_type=("cpu", "nanoseconds"))
    db.load([cpu_profile({"a": 7}, period=10**7), cpu_profile({"b": 30}, "b", period=10**6), timed])
    data = db.run("export", "--type", "cpu", "--unit", "count", "--format", "pprof").data
    copy = Database(tmp_path / "copy.db")
    copy.run("import", "-", stdin=data)
    rows = copy.run("top", "--format", "json").json()
    assert {row["function"]: row["self"] for row in rows} == {"a": 7, "b": 30}
