"""Pulling profiles from /debug/pprof. tests/suites/pprof has real Go programs, and DNS."""

import base64
import json
import socket
import ssl
from contextlib import ExitStack

import pytest

from support.ports import metrics
from support.product import wait_until
from support.programs import Program, as_go, go_profile

EACH_SECOND = ["--scrape-interval", "1s"]


@pytest.fixture
def program():
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Program(*args, **options))


def health(server):
    return server.get("/api/v1/status").json()["scrape"]


def settled(server, count):
    """The targets by service, once there are so many and each is up or down."""

    def rows():
        found = health(server)["rows"]
        return len(found) == count and all(row["up"] is not None for row in found) and found

    return {row["service"]: row for row in wait_until(rows, f"{count} targets")}


def totals(db, sample_type, function):
    query = """SELECT value FROM samples JOIN stacks USING (stack_id)
               WHERE sample_type = ? AND leaf = ? AND value ORDER BY time_unix_nano"""
    return db.column(query, sample_type, function)


@pytest.mark.threaded
def test_each_type_is_pulled_and_the_first_dump_is_a_baseline(serve, db, program):
    api = program()
    server = serve("--scrape", f"api={api.url}", *EACH_SECOND)
    wait_until(lambda: len(totals(db, "delay", "main.block")) >= 2, "three rounds")
    row = settled(server, 1)["api"]
    up = metrics(server)[f'profstore_scrape_up{{service="api",url="{api.url}"}}']
    text = db.run("status").stdout
    server.stop()

    assert set(totals(db, "cpu", "main.profile")) == {30_000_000}
    assert set(totals(db, "alloc_space", "main.heap")) == {100}
    assert set(totals(db, "inuse_space", "main.heap")) == {2048}
    assert set(totals(db, "goroutine", "main.goroutine")) == {7}
    assert set(totals(db, "delay", "main.mutex")) == {10}
    # Its first dump was empty, so all of the second is new.
    query = "SELECT total FROM profiles WHERE sample_type = 'delay' AND attributes LIKE '%block%'"
    assert set(db.column(query)) == {10}
    for side in "mutex", "block":
        rows = db.run("top", "--type", side, "--format", "json").json()
        assert [row["function"] for row in rows] == [f"main.{side}"]
    assert json.loads(db.value("SELECT attributes FROM resources")) == {
        "service.name": "api",
        "service.instance.id": api.address,
        "host.name": "127.0.0.1",
    }
    assert "/debug/pprof/profile?seconds=1" in dict(api.requests)
    assert (row["url"], row["up"], row["failures"], up) == (api.url, True, 0, 1)
    assert "Scrape targets: 1, of which 1 up and 0 down" in text


@pytest.mark.threaded
def test_bad_targets_say_why_and_hold_up_no_other(serve, db, program):
    def endless(handler, *_):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            handler.wfile.write(bytes(1 << 16))

    def replying(*reply, **headers):
        return program(lambda handler, *_: handler.reply(*reply, **headers)).url

    def moved(handler, name, count):
        if "/new/" in handler.path:
            return as_go(handler, name, count)
        return handler.reply(302, Location=f"/new{handler.path}")

    def busy(handler, name, count):
        if name != "profile":
            return as_go(handler, name, count)
        return handler.reply(500, b"already in use\n", Content_Type="text/plain")

    def heap_only(handler, name, count):
        return as_go(handler, name, count) if name == "heap" else handler.reply(404)

    elsewhere = program(address=("127.0.0.2", 0))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        failing = {
            "dead": (f"127.0.0.1:{closed.getsockname()[1]}", "connect"),
            "endless": (program(endless).url, "larger than 1.00 MiB"),
            "huge": (replying(200, Content_Length=10**12), "larger than 1.00 MiB"),
            "page": (replying(200, b"<html></html>"), "invalid pprof"),
            "empty": (replying(200), "empty"),
            "absent": (replying(404), "nothing under /debug/pprof"),
            "busy": (program(busy).url, "cpu: HTTP status 500: already in use"),
            "away": (replying(302, Location=f"{elsewhere.url}/debug/pprof/heap"), "not followed"),
            "sly": (replying(307, Location=f"//{elsewhere.address}/"), "not followed"),
        }
        silent = program(lambda handler, *_: handler.server.closing.wait())
        working = {"moved": program(moved).url, "partial": program(heap_only).url}
        urls = {name: url for name, (url, _) in failing.items()} | working | {"silent": silent.url}
        targets = [f"--scrape={name}={url}" for name, url in urls.items()]
        server = serve(*targets, *EACH_SECOND, "--max-request-size", "1MiB")

        def rows():
            return {row["service"]: row for row in health(server)["rows"]}

        wait_until(lambda: health(server)["down"] >= len(failing) and health(server)["up"] == 2)
        wait_until(lambda: all(rows()[name]["profiles"] >= 8 for name in [*working, "busy"]))
        found = rows()

    for name, (_, reason) in failing.items():
        assert reason in found[name]["failure"], found[name]
    assert silent.requests and not found["silent"]["up"] and not elsewhere.requests
    assert "cannot scrape" in server.log


def test_tls_and_credentials(serve, db, program, pki):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pki / "ca.pem")
    context.load_cert_chain(pki / "server.pem", pki / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    strange = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    strange.load_cert_chain(pki / "renewed.pem", pki / "renewed.key")
    bearer, basic, untrusted = program(tls=context), program(tls=context), program(tls=strange)
    files = {"ca": "ca.pem", "cert": "client.pem", "key": "client.key"}
    tls = [f"--scrape-{option}={pki / name}" for option, name in files.items()]
    urls = [
        f"bearer={bearer.url}",
        f"basic=https://ann:hunter%402@{basic.address}/admin/debug/pprof/?key=a=hunter",
        f"untrusted={untrusted.url}",
    ]
    env = {"PROFSTORE_SCRAPE": ",".join(urls), "PROFSTORE_SCRAPE_TOKEN": "hunter3"}
    server = serve(*tls, "--scrape-types", "heap", env=env)

    rows = settled(server, 3)

    assert [row["up"] for row in rows.values()] == [False, True, True]
    assert "certificate" in rows["untrusted"]["failure"] and not untrusted.requests
    assert bearer.requests[0][1]["Authorization"] == "Bearer hunter3"
    ((path, headers),) = basic.requests
    assert path == "/admin/debug/pprof/heap?key=a=hunter"
    assert headers["Authorization"] == "Basic " + base64.b64encode(b"ann:hunter@2").decode()
    shown = [server.log, server.get("/metrics").body.decode(), db.run("status").stdout]
    assert "hunter" not in str([shown, rows, db.rows("SELECT * FROM resources")])
    db.run("import", *tls, f"{bearer.url}/debug/pprof/heap", env=env)
    assert "Authorization" not in bearer.requests[-1][1]


@pytest.mark.threaded
def test_a_file_of_targets_is_followed(serve, db, program, tmp_path):
    first, second, third = program(), program(), program()
    path = tmp_path / "targets"
    labels = {"job": 'a "b"\\', "zone": "é", "__meta_x": "y"}
    group = {"targets": [first.address, second.address, first.url], "labels": labels}
    path.write_text("\ufeff" + json.dumps([group], indent="\t"))
    server = serve("--scrape-file", path, "--scrape-types", "goroutine", "--scrape-interval", "1h")
    wait_until(lambda: health(server)["up"] == 2 == health(server)["targets"])
    assert metrics(server)[rf'profstore_scrape_up{{service="a \"b\"\\",url="{first.url}"}}'] == 1
    attributes = json.loads(db.column("SELECT attributes FROM resources")[0])
    assert attributes["zone"] == "é" and "__meta_x" not in attributes

    path.write_text("- targets: [")
    assert "line" in wait_until(lambda: health(server)["discovery_failure"])
    assert health(server)["targets"] == 2

    path.write_text(f"""# by hand
- targets:
    - {first.address}
  labels: {json.dumps(labels)}
- labels: {{job: other, service_name: db}}
  targets: ['{third.address}']
""")
    wait_until(lambda: "db" in (rows := settled(server, 2)) and rows["db"]["up"])
    assert {row["url"] for row in health(server)["rows"]} == {first.url, third.url}
    assert not health(server)["discovery_failure"]
    assert len(first.requests) == 1  # it went on undisturbed


def test_wrong_settings_are_named(db, tmp_path):
    ports = ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]

    def refusal(*args):
        return db.run("serve", *ports, *args, status=2).stderr

    assert "must begin with http" in refusal("--scrape", "api=file:///etc/hostname")
    assert "hunter" not in refusal("--scrape", "http://ann:hunter@localhost:port")
    assert "not 'allocs'" in refusal("--scrape", "localhost:1", "--scrape-types", "cpu,allocs")
    for contents, cause in {
        '{"targets": []}': "line 1: expected a list",
        '[\n{"target": []}]': "line 2: expected a group",
        "- targets: localhost:1": "expected a list of targets",
        "- targets: ['localhost:port']": "target 1 of the group in line 1",
        "- &a {targets: []}\n- *a": "not an alias",
        "[" * 1_000_000: "expected a group",
    }.items():
        (tmp_path / "list").write_text(contents)
        assert cause in refusal("--scrape-file", tmp_path / "list")


def test_import_fetches_one_profile(db, program):
    api = program()
    files = program(lambda handler, *_: handler.reply(200, go_profile("goroutine", [5])))

    db.run("import", "--service", "api", f"{api.url}/debug/pprof/heap", f"{api.url}?seconds=2")
    db.run("import", f"{files.url}/saved.pb.gz")

    assert [path for path, _ in api.requests][1] == "/debug/pprof/profile?seconds=2"
    assert totals(db, "alloc_space", "main.heap") == [10**9 + 100]
    assert totals(db, "cpu", "main.profile") == [30_000_000]
    query = """SELECT service_name, attributes ->> '$."service.instance.id"' FROM resources"""
    assert db.rows(query) == [("api", api.address), ("unknown", None)]


def test_import_says_why_a_url_failed(db, program):
    for reply, headers, cause in [
        ((404, b"Unknown profile"), {"Content_Type": "text/plain"}, "404: Unknown profile"),
        ((200, b"<html>"), {"Content_Type": "text/html"}, "a web page"),
        ((200, bytes(2000)), {}, "--max-request-size"),
    ]:
        api = program(lambda handler, *_, r=reply, h=headers: handler.reply(*r, **h))
        url = f"http://ann:hunter@{api.address}/x"
        message = db.run("import", "--max-request-size", "1KiB", url, status=1).stderr
        assert cause in message and f"{api.url}/x" in message and "hunter" not in message
    assert not db.path.exists()
