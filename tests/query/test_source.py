"""`source`: the cost of each line, where its text comes from, and what is never read."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.answers import Store
from support.model import Line, Location, Mapping, Profile, Sample
from support.product import run

TEXT = "package main\n\nfunc parse() {\n\tscan()\n\n\tcount++\n}\n"
FILE = "/build/app/cmd/main.go"


def profile(file=FILE, function="main.parse", shift=0, mapping=None, **attributes):
    """Line 4 calls a function that takes 5, and line 6 takes 2 itself."""

    def at(line):
        return Location([Line(function, file, line + shift)], mapping=mapping or Mapping())

    callee = Location([Line("main.scan", "scan.go", 1)])
    samples = [Sample([callee, at(4)], [5]), Sample([at(6)], [2])]
    return Profile(samples, {"service.name": "api"} | attributes, period=1)


@pytest.fixture
def root(tmp_path):
    write(tmp_path / "root" / "cmd" / "main.go", TEXT)
    return tmp_path / "root"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def source(db, *arguments, function="main.parse"):
    result = db.run("source", function, "--format", "json", *arguments)
    return result.json(), result.stderr


def lines(rows):
    return [(row["line"], row["text"], row["self"], row["total"]) for row in rows]


EXPECTED = [
    (3, "func parse() {", 0, 0),
    (4, "\tscan()", 0, 5),
    (5, "", 0, 0),
    (6, "\tcount++", 2, 2),
    (7, "}", 0, 0),
]
NO_TEXT = [(4, None, 0, 5), (6, None, 2, 2)]


def test_every_interface_gives_the_lines(db, root, serve):
    db.load([profile()])
    write(root / "tools" / "main.go", "package tools\n")
    server = serve("--source", root)

    rows, notes = source(db, "--source", root)

    assert lines(rows) == EXPECTED and "revision is unknown" in notes
    assert server.get("/api/v1/source?function=main.parse").json()["rows"] == rows
    remote = "--server", server.url, "--format", "json"
    assert run("source", "main.parse", *remote).json() == rows
    query = "SELECT line, text, self, total FROM source('main.parse')"
    assert lines(run("sql", *remote, query).json()) == EXPECTED
    assert "4      scan()" in db.run("source", "main.parse", "--source", root).stdout
    assert server.get(f"/api/v1/source?function=main.parse&source={root}").status == 400


def test_without_text_it_still_gives_the_costs(db):
    rows, notes = source(db.load([profile()]))

    assert lines(rows) == NO_TEXT and "--source" in notes
    assert "no selected stack has the function" in source(db, function="absent")[1]


def test_a_file_with_windows_line_ends_and_paths(db, root):
    (root / "cmd" / "main.go").write_bytes(TEXT.replace("\n", "\r\n").encode())

    assert lines(source(db.load([profile(r"C:\app\cmd\main.go")]), "--source", root)[0]) == EXPECTED


def test_two_files_that_fit_need_a_prefix(db, tmp_path):
    for name in "one", "two":
        write(tmp_path / "src" / name / "cmd" / "main.go", TEXT)
    db.load([profile()])

    rows, notes = source(db, "--source", tmp_path / "src")

    assert lines(rows) == NO_TEXT and "one/cmd/main.go" in notes and "two/cmd/main.go" in notes
    assert lines(source(db, "--source", f"/build/app={tmp_path}/src/two")[0]) == EXPECTED


def test_a_class_is_found_by_its_package(db, tmp_path):
    for package in "shop", "admin":
        write(
            tmp_path / "src/com" / package / "Cart.java", f"// {package}\n\nvoid add() {{\n\n\n\n"
        )
    db.load([profile("Cart.java", "com.shop.Cart.add")])

    rows, notes = source(db, "--source", tmp_path / "src", function="com.shop.Cart.add")

    assert rows[0]["text"] == "void add() {", notes


def test_a_namesake_of_a_librarys_file_is_not_shown(db, root):
    db.load([profile("/usr/lib/go/src/net/http/main.go", "http.serve")])

    rows, notes = source(db, "--source", root, function="http.serve")

    assert lines(rows) == NO_TEXT and "another file or version" in notes


def git(root, *arguments):
    command = ["git", "-C", root, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output([*command, *arguments], text=True).strip()


def test_the_text_is_that_of_the_profiles_revision(db, root):
    git(root, "init", "--quiet")
    revisions = []
    for text in TEXT, "// moved\n" + TEXT:
        write(root / "cmd" / "main.go", text)
        git(root, "add", ".")
        git(root, "commit", "--quiet", "--message", "change")
        revisions.append(git(root, "rev-parse", "HEAD"))
    url = {"vcs.repository.url.full": "git@example.com:acme/app.git"}
    old, new = ({"vcs.ref.head.revision": revision} | url for revision in revisions)
    db.load([profile(**old)])
    db.load([Profile(profile(shift=1).samples[1:], new, period=1)])

    rows, notes = source(db, "--source", root)

    assert lines(rows) == EXPECTED and f"this is {revisions[0]} alone" in notes
    assert rows[1]["url"] == f"https://example.com/acme/app/blob/{revisions[0]}/cmd/main.go#L4"
    rows, notes = source(db, "--source", root, "--select", f"vcs.ref.head.revision={revisions[1]}")
    assert (7, "\tcount++", 2, 2) in lines(rows) and "revision" not in notes


def test_a_revision_that_no_repository_has_is_named(db, root):
    rows, notes = source(db.load([profile(service_git_ref="abc123")]), "--source", root)

    assert lines(rows) == EXPECTED and "abc123, so this is the file as it is now" in notes


@pytest.mark.parametrize(
    ("repository", "url"),
    [
        (
            "https://user:secret@example.com/acme/app/",
            "https://example.com/acme/app/blob/v1/a%20b.go#L4",
        ),
        ("javascript:alert(1)//", "https://javascript/alert%281%29//blob/v1/a%20b.go#L4"),
    ],
)
def test_a_link_is_https_and_has_no_password(db, repository, url):
    db.load([profile("a b.go", service_git_ref="v1", service_repository=repository)])

    assert source(db)[0][0]["url"] == url


def test_text_from_debuginfod_is_that_of_the_selected_build(db, serve):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            found = self.path == f"/buildid/ab12/source{FILE}"
            self.send_response(200 if found else 404)
            self.end_headers()
            self.wfile.write(TEXT.encode())

    for build in ("cd34", "ab12"):
        mapping = Mapping("app", attributes={"process.executable.build_id.gnu": build})
        db.load([profile(mapping=mapping, build=build)])
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        option, one = ["--debuginfod", f"http://127.0.0.1:{server.server_port}"], '{build="ab12"}'
        rows, notes = source(db, *option, "--select", one)
        store = Store(serve(*option))
        store.ask("source", function="main.parse")  # its cache now has both builds
        served = store.ask("source", function="main.parse", select=one)["rows"]
        server.shutdown()

    assert lines(rows) == lines(served) == EXPECTED and "revision" not in notes


@pytest.mark.parametrize("prefix", ["", "/app="])
@pytest.mark.parametrize(
    "name",
    ["../outside/secret.go", "link.go", "linked/secret.go", ".hidden/secret.go", "secret.pem"],
)
def test_nothing_else_is_read(db, root, tmp_path, prefix, name):
    for path in tmp_path / "outside/secret.go", root / ".hidden/secret.go", root / "secret.pem":
        write(path, TEXT)
    (root / "link.go").symlink_to(tmp_path / "outside/secret.go")
    (root / "linked").symlink_to(tmp_path / "outside")

    rows, _ = source(db.load([profile(f"/app/{name}")]), "--source", f"{prefix}{root}")

    assert lines(rows) == NO_TEXT


def test_a_source_that_is_no_folder_is_refused(db):
    assert "not a folder" in db.run("serve", "--source", "/nowhere", status=2).stderr
