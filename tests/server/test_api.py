"""The HTTP API: its answers against SQL, its files in and out, and the page's headers."""

import csv
import gzip
import io
import json
import re
from urllib.parse import urlencode

import pytest

from support import otlp, pprof
from support.fleet import FORMULA, MARKUP, small_fleet
from support.model import NOON, SECOND, assert_same, cpu_profile
from support.product import ROOT, Database, Server

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
API = '{service.name="api"}'


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    db = Database(tmp_path_factory.mktemp("fleet") / "profstore.db").load(small_fleet())
    with Server(db) as server:
        yield server


def get(server, name, status=200, **parameters):
    response = server.get(f"/api/v1/{name}?{urlencode(parameters, doseq=True)}")
    assert response.status == status, response.body
    return response


def upload(server, data, status=200, headers=None, **parameters):
    path = f"/api/v1/import?{urlencode(parameters, doseq=True)}"
    response = server.request("POST", path, data, headers)
    assert response.status == status, response.body
    return response.json()


def test_top_agrees_with_sql_and_with_the_command(fleet):
    rows = get(fleet, "top", select=API, limit=0).json()["rows"]
    assert {row["function"]: row["self"] for row in rows if row["self"]} == dict(
        fleet.db.rows(
            "SELECT leaf, sum(value_ns) FROM samples JOIN stacks USING (stack_id) "
            "WHERE service_name = 'api' AND kind = 'cpu' GROUP BY 1"
        )
    )
    assert rows == fleet.db.run("top", "--select", API, "--limit", 0, "--format", "json").json()


def test_a_form_holds_parameters_too_long_for_a_url(fleet):
    parameters = {"root": ["main", "serve"], "ignore": "a b+c&é|" + "x" * 200}
    expected = get(fleet, "tree", select=API, **parameters).json()
    assert expected["nodes"]["total"][0] == fleet.db.value(
        "SELECT sum(value_ns) FROM samples WHERE thread_name = 'http'"
    )
    body = urlencode(parameters, doseq=True) + "&" * 100_000
    path = "/api/v1/tree?" + urlencode({"select": API})
    assert fleet.request("POST", path, body, FORM).json() == expected
    assert fleet.request("POST", path, "{}", {"Content-Type": "application/json"}).status == 415


def test_csv_holds_no_formula(fleet):
    response = get(fleet, "top", format="csv", limit=0)
    assert response.headers["Content-Type"].startswith("text/csv")
    names = {row["function"] for row in csv.DictReader(io.StringIO(response.body.decode()))}
    assert {MARKUP, "'" + FORMULA} <= names
    assert FORMULA not in names


@pytest.mark.parametrize(
    ("name", "parameters", "status", "cause"),
    [
        ("top", {"selct": API}, 400, "select"),
        ("top", {"select": '{a="'}, 400, "select"),
        ("top", {"from": "teatime"}, 400, "teatime"),
        ("tree", {"nodes": "many"}, 400, "nodes"),
        ("heatmap", {"format": "csv"}, 400, "JSON"),
        ("export", {"format": "svg"}, 400, "folded"),
        ("nothing", {}, 404, "openapi.yaml"),
    ],
)
def test_a_wrong_request_is_told_the_cause(fleet, name, parameters, status, cause):
    assert cause in get(fleet, name, status, **parameters).json()["error"]


def test_replies_are_compressed_on_request(fleet):
    for path in ("/api/v1/profiles", "/assets/page.js", "/api/v1/openapi.yaml"):
        response = fleet.get(path, {"Accept-Encoding": "gzip"})
        assert response.headers["Content-Encoding"] == "gzip"
        assert gzip.decompress(response.body) == fleet.get(path).body


@pytest.mark.parametrize("kind", ["otlp", "otlp-json", "pprof", "folded"])
def test_an_export_is_the_commands_and_can_be_uploaded(fleet, server, kind):
    data = get(fleet, "export", select=API, type="cpu", format=kind).body
    assert data == fleet.db.run("export", "--select", API, "--type", "cpu", "--format", kind).data
    options = {"sample-type": "cpu/nanoseconds"} if kind == "folded" else {}
    assert upload(server, data, **options)["stored"] > 0
    by_stack = (
        "SELECT folded, sum(value_ns) FROM samples JOIN stacks USING (stack_id) "
        "WHERE kind = 'cpu' AND folded LIKE 'main%' GROUP BY 1 ORDER BY 1"
    )
    assert server.db.rows(by_stack) == fleet.db.rows(by_stack)


def test_the_pprof_route_takes_seconds_and_refuses_as_pprof_expects(fleet):
    response = get(fleet, "pprof", select=API, type="cpu", seconds=10, to=NOON // SECOND + 60)
    profile = pprof.Profile.FromString(gzip.decompress(response.body))
    assert sum(sample.value[0] for sample in profile.sample) == fleet.db.value(
        "SELECT sum(value) FROM events WHERE event_time_unix_nano >= ?", NOON + 50 * SECOND
    )
    assert response.headers["Content-Disposition"].endswith(".pb.gz")
    assert b"not both" in get(fleet, "pprof", 400, seconds=5, **{"from": "-1m"}).body
    empty = get(fleet, "pprof", 404, type="wall")
    assert (empty.headers["X-Go-Pprof"], b"inuse_space" in empty.body) == ("1", True)


def test_an_upload_tells_what_it_stored_and_stores_it_once(server):
    profiles = [cpu_profile(service="a"), cpu_profile(service="b", time=NOON + 60 * SECOND)]
    data = gzip.compress(otlp.frame(profiles[:1], profiles[1:]))
    assert upload(server, data, **{"file-name": "ignored for OTLP"}) == {
        "stored": 2,
        "duplicates": 0,
        "rejected": 0,
        "from": str(NOON),
        "to": str(NOON + 70 * SECOND),
        "services": ["a", "b"],
        "notes": [],
    }
    again = upload(server, data)
    assert (again["stored"], again["duplicates"]) == (0, 2)
    assert_same(server.db.export(), profiles)


def test_an_empty_export_can_be_imported_and_both_say_so(server):
    for kind in ("otlp", "otlp-json", "pprof", "folded"):
        exported = server.get(f"/api/v1/export?format={kind}")
        assert exported.headers["Profstore-Note"].startswith("nothing matches")
        outcome = upload(server, exported.body)
        assert (outcome["stored"], outcome["notes"]) == (0, ["there are no profiles in it"])
        assert "no profiles in it" in server.db.run("import", "-", stdin=exported.body).stderr


def test_an_upload_takes_what_the_file_lacks(server):
    options = {"service": "batch", "attr": ["a=1", "b=2"], "time": NOON // SECOND, "period": "10ms"}
    upload(server, b"main;work 3\n", **options, **{"file-name": "unused"})
    assert server.db.rows(
        "SELECT service_name, labels ->> 'b', time_unix_nano, value_ns FROM samples"
    ) == [("batch", "2", NOON, 30_000_000)]

    outcome = upload(server, b"main;work 3\n", **{"file-name": "perf.txt"})
    time = server.db.value("SELECT time_unix_nano FROM profiles WHERE service_name = 'perf.txt'")
    assert int(outcome["from"]) <= time < int(outcome["to"])


def test_a_bad_upload_says_how_far_it_got(server):
    cut = otlp.frame([cpu_profile()], [cpu_profile(service="b")])[:-5]
    assert "after storing 1 profile" in upload(server, cut, 400)["error"]
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    assert "--data-binary" in upload(server, b"--x\r\n", 415, form)["error"]
    assert upload(server, b"")["stored"] == 0
    assert server.db.count("profiles") == 1


def test_each_route_needs_its_token(serve):
    tokens = {f"PROFSTORE_{kind}_TOKEN": kind * 8 for kind in ("SEND", "READ", "ADMIN")}
    server = serve("--allow-host", "profstore.test", env=tokens)

    def statuses(method, path, body=None):
        headers = [{}, *({"Authorization": f"Bearer {kind * 8}"} for kind in ("SEND", "READ"))]
        return [
            server.request(method, path, body, each | {"Host": "profstore.test"}).status
            for each in headers
        ]

    assert statuses("POST", "/api/v1/import", b"a 1\n") == [401, 200, 403]
    for path in ("top", "export?format=otlp", "sql?query=SELECT+1"):
        for method in ("GET", "POST"):
            assert statuses(method, f"/api/v1/{path}") == [401, 403, 200]
    assert statuses("GET", "/") == [200, 200, 200]


def test_another_sites_page_can_neither_read_nor_upload(server):
    foreign = {"Origin": "https://example.com"}
    upload(server, b"a 1\n", 403, foreign)
    assert server.get("/api/v1/top", foreign).status == 403


def test_the_page_is_served_whole_under_a_strict_policy(fleet):
    page = fleet.get("/")
    policy = dict(
        part.strip().split(" ", 1) for part in page.headers["Content-Security-Policy"].split(";")
    )
    assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}
    assert page.headers["X-Content-Type-Options"] == "nosniff"

    linked = re.findall(r'(?:src|href)="(.*?)"', page.body.decode())
    types = [fleet.get(f"/{path}").headers["Content-Type"].split(";")[0] for path in linked]
    assert types == ["text/javascript", "text/css", "image/svg+xml"]
    sources = json.loads(fleet.get("/assets/page.js.map").body)["sourcesContent"]
    assert (ROOT / "web/main.js").read_text() in sources
    assert fleet.get("/", {"If-None-Match": page.headers["ETag"]}).status == 304
    assert fleet.get("/assets/page.js", {"If-None-Match": page.headers["ETag"]}).status == 200
    assert fleet.get("/assets/../CMakeLists.txt").status == 404
