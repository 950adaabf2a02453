"""Naming native frames. tests/suites/symbols compares whole programs with llvm-symbolizer."""

import json
import lzma
import os
import random
import shlex
import shutil
import sqlite3
import struct
import threading
import time
from contextlib import closing
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import native
from support.model import NOON, SECOND, Line, Location, Mapping, Profile, Sample, assert_same
from support.native import ID, Binary, leaves, names, profile_of, tool
from support.product import is_sanitized, run, wait_until
from support.summaries import AT_ONCE, expired

# The label marks an instruction whose line and inline chain are plain from the source.
SOURCE = """\
static inline __attribute__((always_inline)) void inner(void) {
    __asm__ volatile("\\nmarked: nop");
}
static inline __attribute__((always_inline)) void middle(void) {
    inner();
}
static __attribute__((noinline)) int hidden(int n) {
    middle();
    return n * FACTOR;
}
int exported(int n) { return hidden(n) + 1; }
int cxx(int n) __asm__("_ZN4shop4Cart3addEi");
int cxx(int n) { return n + 2; }
int rust(int n) __asm__("_ZN4shop4cart13Cart$LT$T$GT$3add17h0123456789abcdefE");
int rust(int n) { return n + 3; }
int rust_v0(int n) __asm__("_RNvNtCs1234_4shop4cart5total");
int rust_v0(int n) { return n + 4; }
int main(int count, char **arguments) { return exported(count) + !arguments; }
"""
CHAIN = "hidden;middle;inner"
GO_ID = "Wb3kQ-x81LmNpo0_aaaa/Zc5rT7uV9wXyZ1234567/qwertyuiopasdfghjklz/0123456789ABCDEFGHIJ"


def build(folder, name, *flags, source=SOURCE, factor=3):
    (folder / f"{name}.c").write_text(source)
    options = ["-O2", "-g", "-fno-ipa-sra", "-rdynamic", f"-DFACTOR={factor}", *flags]
    tool("gcc", *options, f"{name}.c", "-o", name, cwd=folder)
    binary = Binary(folder / name)
    (row,) = [row for row in tool("nm", binary.full).splitlines() if row.endswith(" marked")]
    binary.marked = int(row.split()[0], 16)
    binary.exported = binary.functions["exported"].start
    return binary


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


@pytest.fixture(scope="module")
def app(folder):
    return build(folder, "app")


@pytest.fixture(scope="module")
def other(folder):
    return build(folder, "other", factor=5)


def add(db, *paths, **options):
    return db.run("symbols", "add", "--format", "json", *paths, **options)


def missing(db, *arguments):
    return db.run("symbols", "missing", "--format", "json", *arguments).json()


def stored_names(db):
    """Through the views alone, the leaf of every stack."""
    return db.column("SELECT leaf FROM stacks WHERE stack_id ORDER BY stack_id")


def kept(db):
    return list(db.path.parent.glob(f"{db.path.name}-symbols/*"))


def test_names_appear_everywhere_and_what_was_sent_stays(db, app):
    sent = profile_of(app.ebpf([app.marked]))
    db.load([sent])
    assert stored_names(db) == [f"app+{app.marked:#x}"]

    assert add(db, app.debug).json() == [
        {"file": str(app.debug), "build_id": app.build_id, "symbols": "DWARF", "named": 1}
    ]
    file = str(app.full) + ".c"
    assert db.rows("SELECT function, file, line, inlined FROM frames ORDER BY depth") == [
        ("inner", file, 2, 1),
        ("middle", file, 5, 1),
        ("hidden", file, 8, 0),
    ]
    assert db.column("SELECT folded FROM stacks WHERE stack_id") == [CHAIN]
    top = db.run("top", "--format", "json").json()
    assert {row["function"] for row in top} == set(CHAIN.split(";"))
    assert db.run("export", "--format", "folded").stdout.startswith(CHAIN + " ")
    assert_same(db.export(), [sent])

    (location,) = db.export("--symbolized")[0].samples[0].stack
    assert [(line.function, line.start_line) for line in location.lines] == [
        ("inner", 1),
        ("middle", 4),
        ("hidden", 7),
    ]
    for what in ("functions", "filenames", "line_numbers", "inline_frames"):
        assert location.mapping.attributes[f"pprof.mapping.has_{what}"] is True

    copy = type(db)(db.path.with_name("copy.db"))
    copy.run("import", "-", stdin=db.run("export", "--format", "pprof").data)
    assert copy.column("SELECT folded FROM stacks WHERE stack_id") == [CHAIN]
    db.run("check")


@pytest.mark.parametrize(
    "flags",
    ["-pie", "-no-pie", "-shared -fPIC", "-Wl,-z,noseparate-code", "-Wl,-Ttext-segment=0x7000"],
)
def test_both_address_conventions(db, tmp_path, flags):
    binary = build(tmp_path, "app", *flags.split())
    at = [binary.marked]
    db.load([profile_of(binary.ebpf(at) + binary.runtime(at) + binary.runtime(at, bias=0x108000))])
    add(db, binary.debug)
    assert names(db) == [CHAIN] * 3


def test_an_offset_that_the_debug_file_has_lost_is_never_guessed(db, tmp_path):
    """This code lies far from where its offset suggests, after a gap that leaves no trace."""
    binary = build(tmp_path, "app", "-Wl,--section-start=.init=0x40000")
    (whole,) = binary.runtime([binary.marked])
    cut_short = replace(whole.mapping, memory_limit=whole.address + 1)
    db.load([profile_of([whole, replace(whole, mapping=cut_short)])])
    add(db, binary.debug)
    assert names(db) == [CHAIN, ""]
    add(db, binary.stripped)
    assert names(db) == [CHAIN, CHAIN]


def test_no_name_rather_than_a_wrong_one(db, app, other):
    (good,) = app.runtime([app.marked])
    sent_with_lines = replace(good, lines=[Line("as_sent")])
    locations = [
        *other.ebpf([app.marked]),
        replace(good, mapping=replace(good.mapping, filename=str(app.full), attributes={})),
        replace(good, address=app.marked),  # outside its mapping
        *app.ebpf([0, app.section(".plt").start + 1, app.section(".data").start, 2**64 - 1]),
        *app.ebpf([app.functions["hidden"].stop]),  # padding
    ]
    db.load([profile_of([*locations, sent_with_lines, good])])
    impostor = shutil.copy(app.full, db.path.with_name("other"))
    add(db, impostor)
    assert names(db) == [""] * len(locations) + ["as_sent", CHAIN]


def test_discarded_code_lends_no_names_or_lines(db, tmp_path):
    """The linker leaves the DWARF of `unused` at address 0, from where it reaches over the rest."""
    body = '__asm__ volatile(".skip 64");\n' * 400
    source = f'__attribute__((visibility("hidden"))) void unused(void) {{\n{body}}}\n{SOURCE}'
    binary = build(tmp_path, "app", "-ffunction-sections", "-Wl,--gc-sections", source=source)
    db.load([profile_of(binary.ebpf([binary.marked, binary.exported]))])
    add(db, binary.debug)
    assert names(db) == [CHAIN, "exported"]
    marked, exported = (lines[0].line for lines in leaves(db))
    assert marked in (0, 404)
    assert exported in (0, 413)


def test_each_kind_of_build_id(db, tmp_path):
    note = f"""__asm__(".pushsection .note.go.buildid, \\"a\\", @note\\n.balign 4\\n"
        ".long 4, {len(GO_ID)}, 4\\n.ascii \\"Go\\\\0\\\\0{GO_ID}\\"\\n.balign 4\\n.popsection");"""
    go = build(tmp_path, "go", "-Wl,--build-id=none", source=SOURCE + note)
    bare = build(tmp_path, "bare", "-Wl,--build-id=none")
    short = build(tmp_path, "short", "-Wl,--build-id=md5")
    locations = [
        *go.ebpf([go.marked], {"go": GO_ID}),
        *go.runtime([go.marked], GO_ID),
        *go.runtime([go.marked], GO_ID.encode().hex()),
        *bare.ebpf([bare.marked], {"htlhash": native.htlhash(bare.full)}),
        *bare.ebpf([bare.marked], {"profiling": native.htlhash(bare.full)}),
        *short.runtime([short.marked], short.build_id.upper() + "00000000"),  # as perf pads it
        *short.ebpf([short.marked], {"htlhash": native.htlhash(short.stripped)}),
    ]
    db.load([profile_of(locations)])
    assert "has no build id" in add(db, go.debug, bare.full, short.debug).stderr
    assert names(db) == [CHAIN] * 6 + [""]
    add(db, short.stripped)  # which ties its hash to the debug file
    assert names(db) == [CHAIN] * 7


def test_better_symbols_replace_poorer_ones(db, app):
    table = app.variant("table", "--strip-debug")
    packed = app.full.with_name("mini.xz")
    only_local = app.variant("local", "--only-keep-debug")
    tool("objcopy", "--strip-all", "--keep-symbol=hidden", only_local)
    packed.write_bytes(lzma.compress(only_local.read_bytes()))
    mini = app.variant("mini", "--strip-all", f"--add-section=.gnu_debugdata={packed}")

    db.load([profile_of(app.ebpf([app.marked, app.exported]))])
    for path, quality, name in [
        (app.stripped, "dynamic symbols", ""),
        (mini, "MiniDebugInfo", "hidden"),
        (app.variant("zlib", "--compress-debug-sections=zlib"), "DWARF", CHAIN),
        (table, "symbol table", CHAIN),
    ]:
        assert add(db, path).json()[0]["symbols"] == quality
        assert names(db) == [name, "exported"]


@pytest.mark.parametrize("method", ["zstd", "zlib-gnu"])
def test_compressed_sections(db, app, method):
    db.load([profile_of(app.ebpf([app.marked]))])
    add(db, app.variant(method, f"--compress-debug-sections={method}"))
    assert names(db) == [CHAIN]


def test_demangling(db, app):
    mangled = [name for name in app.functions if name.startswith(("_Z", "_R"))]
    db.load([profile_of(app.ebpf(app.functions[name].start for name in mangled))])
    add(db, app.variant("table", "--strip-debug"))
    assert {line.system_name: line.function for (line,) in leaves(db)} == {
        "_ZN4shop4Cart3addEi": "shop::Cart::add(int)",
        "_ZN4shop4cart13Cart$LT$T$GT$3add17h0123456789abcdefE": "shop::cart::Cart<T>::add",
        "_RNvNtCs1234_4shop4cart5total": "shop::cart::total",
    }


def test_a_folder_is_added_once_and_serves_later_imports(db, tmp_path, app, other):
    tree = tmp_path / "tree"
    (tree / "deep").mkdir(parents=True)
    shutil.copy(app.debug, tree / "deep" / "first")
    shutil.copy(other.full, tree / "second")
    (tree / "link").symlink_to("second")
    (tree / "loop").symlink_to(".")
    (tree / "notes.txt").write_text("not a binary")
    os.mkfifo(tree / "pipe")
    tool("gcc", "-c", "-xc", "-", "-o", tree / "part.o", stdin="int f(void) { return 1; }")

    for _ in range(2):
        assert [row["build_id"] for row in add(db, tree).json()] == [app.build_id, other.build_id]
        assert len(kept(db)) == 2
    shutil.rmtree(tree)
    db.load([profile_of(app.ebpf([app.marked]) + other.runtime([other.marked]))])
    assert names(db) == [CHAIN, CHAIN]


def section_offset(path, name):
    row = next(row for row in tool("readelf", "-WS", path).splitlines() if f" {name} " in row)
    return int(row.split(name)[1].split()[2], 16)


def damaged(path, at, patch):
    data = bytearray(path.read_bytes())
    data[at : at + len(patch)] = patch
    return data


def test_bad_files_are_refused_with_the_cause(db, tmp_path, app):
    data = app.debug.read_bytes()
    packed = app.variant("zlib", "--compress-debug-sections=zlib")
    info = section_offset(packed, ".debug_info")
    cases = {
        "empty": (b"", "not an ELF file"),
        "script": (b"#!/bin/sh\n", "not an ELF file"),
        "stub": (data[:20], "truncated"),
        "half": (data[: len(data) // 2], "truncated"),
        "nearly": (data[:-1], "truncated"),
        "deflate": (damaged(packed, info + 40, b"\xff" * 20), "malformed: .debug_info"),
        "bomb": (damaged(packed, info + 8, struct.pack("<Q", 2**62)), "--symbol-memory"),
        "unit": (
            damaged(app.debug, section_offset(app.debug, ".debug_info"), b"\xf5\xff\xff\xff"),
            "malformed: DWARF",
        ),
    }
    for name, (contents, _) in cases.items():
        (tmp_path / name).write_bytes(contents)
    result = add(db, *(tmp_path / name for name in [*cases, "absent"]), status=1)
    messages = {line.split(": ")[1]: line for line in result.stderr.splitlines()}
    for name, (_, cause) in cases.items():
        assert cause in messages[str(tmp_path / name)]
    assert "absent: No such file" in result.stderr
    assert kept(db) == []

    assert "--symbol-max-size" in add(db, "--symbol-max-size=1KiB", app.debug, status=1).stderr
    assert "needs a binary" in add(db, status=2).stderr


def test_reading_has_a_time_limit(db, app):
    """No process starts in a microsecond."""
    assert "--symbol-timeout" in add(db, "--symbol-timeout=1us", app.debug, status=1).stderr


@pytest.mark.skipif(is_sanitized(), reason="sanitizers cannot run under a memory limit")
def test_reading_has_a_memory_limit(db, tmp_path, app):
    padding = tmp_path / "padding"
    padding.write_bytes(bytes(40 << 20))
    large = app.variant("large", f"--add-section=.debug_addr={padding}")
    tool("objcopy", "--compress-debug-sections=zstd", large)
    assert "--symbol-memory" in add(db, "--symbol-memory=32MiB", large, status=1).stderr
    add(db, "--symbol-memory=32MiB", app.debug)
    add(db, "--symbol-memory=64MiB", large)


def test_a_path_in_a_debug_file_is_not_opened(db, tmp_path, app):
    """Opening the pipe would block. The altered name refers to the supplement."""
    os.mkfifo(tmp_path / "pipe")
    link = tmp_path / "link"
    link.write_bytes(os.fsencode(tmp_path / "pipe") + b"\0" + b"\x11" * 20)
    linked = app.variant("linked", f"--add-section=.gnu_debugaltlink={link}")
    abbreviations = tmp_path / "abbreviations"
    tool("objcopy", f"--dump-section=.debug_abbrev={abbreviations}", linked)
    name_as_strp, name_as_strp_alt = b"\x03\x0e", b"\x03\xa1\x3e"
    abbreviations.write_bytes(abbreviations.read_bytes().replace(name_as_strp, name_as_strp_alt))
    tool("objcopy", f"--update-section=.debug_abbrev={abbreviations}", linked)

    db.load([profile_of(app.ebpf([app.marked]))])
    add(db, linked)
    assert [(line.function, line.line) for line in leaves(db)[0]] == [("hidden", 8)]


@pytest.mark.threaded
def test_a_server_names_old_and_new_profiles(db, serve, app):
    server = serve()
    server.store([profile_of(app.ebpf([app.marked]))])
    assert server.get("/api/v1/top").json()["rows"][0]["function"].startswith("app+0x")
    assert add(db, app.debug).json()[0]["named"] == 1
    assert stored_names(db) == ["inner"]
    assert server.get("/api/v1/top").json()["rows"][0]["function"] == "inner"
    assert b"\nprofstore_symbols_named_locations_total 1\n" in server.get("/metrics").body
    server.stop()

    server = serve()
    server.store([profile_of(app.ebpf([app.marked, app.exported]), time=NOON + 10 * SECOND)])
    wait_until(lambda: stored_names(db) == ["inner", "exported"], "the new location's name")
    wait_until(lambda: server.get("/api/v1/status").json()["symbols"]["named_locations"] == 1)


def test_uploads_need_the_admin_token(db, serve, app):
    tokens = {kind: kind * 8 for kind in ("send", "read", "admin")}
    db.load([profile_of(app.ebpf([app.marked]))])
    server = serve(env={f"PROFSTORE_{kind.upper()}_TOKEN": token for kind, token in tokens.items()})

    def upload(kind, body):
        headers = {"Authorization": f"Bearer {tokens[kind]}"} if kind else {}
        return server.request("POST", "/api/v1/symbols", body, headers)

    assert [upload(kind, b"x").status for kind in (None, "send", "read")] == [401, 403, 403]
    assert upload("admin", b"x").status == 400
    assert upload("admin", app.debug.read_bytes()).json() == {
        "build_id": app.build_id,
        "symbols": "DWARF",
        "known": False,
        "named": 1,
    }
    assert upload("admin", app.debug.read_bytes()).json()["known"]
    run(
        "symbols", "add", "--server", server.url, app.full, env={"PROFSTORE_TOKEN": tokens["admin"]}
    )
    assert len(kept(db)) == 2


def test_damaged_uploads_never_harm_the_server(serve, app):
    server = serve(env={"PROFSTORE_ADMIN_TOKEN": "admin" * 8})
    server.store([profile_of(app.ebpf(app.section(".text")))])
    rng, data = random.Random(8), app.debug.read_bytes()
    info = section_offset(app.debug, ".debug_info")
    headers = {"Authorization": "Bearer " + "admin" * 8}
    statuses = set()
    for _ in range(12):
        body = bytearray(data)
        for _ in range(30):
            body[rng.randrange(info, len(body))] ^= 0xFF
        statuses.add(server.request("POST", "/api/v1/symbols", body, headers).status)
    assert 400 in statuses
    assert statuses <= {200, 400, 413}
    server.store([profile_of(app.runtime([app.marked]))])


@pytest.mark.threaded
def test_a_symbol_folder_is_watched(db, serve, tmp_path, app, other):
    """A damaged file gives way to a poorer one. A replaced file serves only its new build."""
    tree = tmp_path / "tree"
    tree.mkdir()
    info = section_offset(app.debug, ".debug_info")
    (tree / "damaged").write_bytes(damaged(app.debug, info, b"\xf5\xff\xff\xff"))
    shutil.copy(app.variant("table", "--strip-debug"), tree / "app")
    db.load([profile_of(app.ebpf([app.marked]) + other.ebpf([other.marked]))])
    server = serve("--symbol-dir", tree)
    wait_until(lambda: stored_names(db)[0] == "hidden", "names from the symbol table")
    assert "damaged: the file is malformed" in server.log

    shutil.copy(other.full, tree / "app")
    server.store([profile_of(app.ebpf([app.exported]))])
    wait_until(lambda: stored_names(db)[1] == "inner", "names from the new file")
    assert stored_names(db) == ["hidden", "inner", f"app+{app.exported:#x}"]
    assert kept(db) == []


def test_wrong_sources_stop_the_server(db, tmp_path):
    ports = ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    for option, value in [("--symbol-dir", tmp_path / "absent"), ("--debuginfod", "file:///tmp")]:
        assert option in db.run("serve", *ports, option, value, status=2).stderr


@pytest.fixture
def debuginfod():
    """Serves `files` by path, and lists what was `asked`. tests/suites/symbols has the real one."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            mock.asked.append(self.path)
            body = mock.files.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.files, mock.asked, mock.url = {}, [], f"http://127.0.0.1:{mock.server_port}"
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        yield mock
        mock.shutdown()


@pytest.mark.threaded
def test_debuginfod_is_asked_only_when_named_and_not_too_often(db, serve, debuginfod, app, other):
    def failures(server):
        return server.get("/api/v1/status").json()["symbols"]["failed_lookups"]

    db.load([profile_of(app.ebpf([app.marked]))])
    with serve(env={"DEBUGINFOD_URLS": debuginfod.url}):
        add(db, other.stripped)
    assert debuginfod.asked == []

    path = f"/buildid/{app.build_id}/debuginfo"
    debuginfod.files[path] = other.debug.read_bytes()
    with serve("--debuginfod", debuginfod.url) as server:
        wait_until(lambda: failures(server), "the look-up")
    assert names(db) == [""]
    assert "the file of another build" in missing(db)[0]["reason"]

    # The failure outlasts a restart, and each one puts the next try off for longer.
    with closing(sqlite3.connect(db.path, isolation_level=None)) as connection:
        connection.execute("UPDATE _symbol_lookups SET failures = 4, retry_at = 0")
    with serve("--debuginfod", debuginfod.url) as server:
        wait_until(lambda: failures(server), "the fifth look-up")
    assert 3000 < db.value("SELECT retry_at FROM _symbol_lookups") / SECOND - time.time() <= 3840
    debuginfod.asked.clear()
    debuginfod.files[path] = app.debug.read_bytes()
    debuginfod.files[f"/buildid/{other.build_id}/executable"] = other.full.read_bytes()
    db.load([profile_of(other.ebpf([other.marked]))])
    for file in kept(db):
        file.unlink()
    with serve("--debuginfod", debuginfod.url):
        wait_until(lambda: stored_names(db)[1] == "inner", "names from the executable")
    assert path not in debuginfod.asked

    with serve("--debuginfod", f"{debuginfod.url}/elsewhere {debuginfod.url}/"):
        wait_until(lambda: stored_names(db)[0] == "inner", "names from a new list of servers")


def test_missing_lists_binaries_by_share_with_a_command(db, serve, tmp_path, app, other):
    awkward = tmp_path / "it's $(here)"
    shutil.copy(app.full, awkward)
    (first,) = app.runtime([app.marked])
    first.mapping.filename = str(awkward)
    (second,) = other.ebpf([other.marked])
    anonymous = Location([], 16, Mapping("jit", attributes={ID + "gnu": ""}))
    samples = [Sample([first, second], [5]), Sample([second], [2]), Sample([anonymous], [1])]
    db.load([Profile([*samples, Sample("main", [2])])])

    rows = missing(db)
    assert [(row["binary"], row["build_id"], row["share"], row["self_share"]) for row in rows] == [
        ("other", other.build_id, 0.7, 0.2),
        (str(awkward), app.build_id, 0.5, 0.5),
        ("jit", "", 0.1, 0.1),
    ]
    assert rows[2]["command"] is None
    assert "70.0%" in db.run("symbols", "missing").stdout
    run(*shlex.split(rows[1]["command"])[1:])
    assert [row["binary"] for row in missing(db)] == ["other", "jit"]
    assert missing(db, "--select", '{service.name="absent"}') == []

    server = serve()
    (row,) = server.get("/api/v1/symbols/missing?limit=1").json()["rows"]
    assert row["command"] == f"profstore symbols add --db {db.path} other"
    remote = run("symbols", "missing", "--server", server.url, "--format", "json", "--limit", 1)
    assert json.loads(remote.stdout) == [row]
    server.stop()

    server = serve("--allow-host", "profiles.example", env={"PROFSTORE_READ_TOKEN": "read" * 8})
    headers = {"Host": "profiles.example", "Authorization": "Bearer " + "read" * 8}
    row = server.get("/api/v1/symbols/missing", headers).json()["rows"][0]
    assert row["command"] == "profstore symbols add --server http://profiles.example other"


def test_later_symbols_name_history(db, serve, app):
    db.load([profile_of(app.ebpf([app.marked]))])
    with serve("--history", "36500d", *AT_ONCE) as server:
        assert list(expired(server).folded()) == [f"app+{app.marked:#x}"]
        wait_until(lambda: not db.count("_stacks"), "the collection")

    assert [row["build_id"] for row in missing(db)] == [app.build_id]
    add(db, app.debug)
    assert db.run("export", "--format", "folded").stdout.startswith(CHAIN + " ")
