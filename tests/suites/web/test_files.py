"""Files in and out."""

import gzip
import json
import re
import shlex
import shutil
import subprocess

import pytest
from page import top_by_sql
from playwright.sync_api import expect

from support import files, jfr, otlp, pprof
from support.model import NOON, cpu_profile
from support.product import Database, environment

API = '{service_name="api"}'


def test_downloads_hold_the_selection_on_view(visit, fleet, db):
    app = visit(fleet, view="profile", select=API, focus="render")
    expected = top_by_sql(app.db, "folded LIKE '%render%'")
    folded = app.click("Export").download("Folded stacks").decode().splitlines()
    assert sum(int(line.split()[-1]) for line in folded) == expected["main"][1]
    for name in ("pprof", "OTLP", "OTLP as JSON"):
        copy = Database(db.path.with_name(f"{name}.db"))
        copy.run("import", "-", stdin=app.click("Export").download(name))
        assert top_by_sql(copy) == expected
        assert copy.value("SELECT count(*) FROM profiles WHERE kind = 'inuse'") == 0


@pytest.mark.skipif(not shutil.which("go"), reason="Go is absent")
def test_the_copied_command_runs_go_tool_pprof(visit, fleet, tmp_path):
    app = visit(fleet, view="profile", select=API).click("Export")
    command = shlex.split(app.click("Copy the go tool pprof command").clipboard())
    command[3:4] = ["-top", "-unit=ns"]  # in place of its own web page
    settings = environment({"PPROF_TMPDIR": tmp_path})
    table = subprocess.run(command, env=settings, capture_output=True, text=True, check=True).stdout
    rows = re.findall(r"^ *(\d+)(?:ns)? .*?% +\S+% +(\d+)ns +\S+% +(\w+)$", table, re.MULTILINE)
    assert {name: (int(own), int(total)) for own, total, name in rows} == app.top()


def test_dropped_files_are_imported_and_shown(visit, server):
    app = visit(server)
    app.drop("bad.bin", b"\x00\x01\x02")
    expect(app.page.locator(".toast.failed")).to_contain_text("Importing bad.bin failed")

    app.drop("perf.folded", b"\xef\xbb\xbfmain;a 3\r\nmain;b 4\r\n")
    expect(app.page.locator(".top")).to_be_visible()
    assert app.top() == {"b": (4, 4), "a": (3, 3), "main": (0, 7)}
    assert app.state["select"] == '{service_name="perf.folded"}'

    app.drop("dump.otlp", otlp.frame([cpu_profile({"main;sent": 2})]))
    expect(app.page.locator(".top")).to_contain_text("sent")
    assert app.top() == top_by_sql(app.db, "service_name = 'api'")

    data = pprof.example().SerializeToString()
    app.page.locator("input[type=file]").set_input_files(
        {"name": "cpu.pb", "mimeType": "application/octet-stream", "buffer": data}
    )
    expect(app.page.get_by_role("combobox", name="Selector")).to_have_value(re.compile("cpu.pb"))
    assert app.top()


def test_other_profilers_files_keep_their_time_and_are_stored_once(visit, server):
    recording = jfr.Chunk().set(period="20 ms")
    recording.add("ExecutionSample", stackTrace=jfr.stack("Main.main"), state="STATE_RUNNABLE")
    app = visit(server)
    for name, data, function, total in [
        ("a.jfr", bytes(recording), "Main.main", 20_000_000),
        ("perf.txt.gz", gzip.compress(files.PERF_SCRIPT.encode()), "vfs_read", 30_000_000),
        ("a.speedscope.json", files.speedscope(files.SAMPLED), "work", 1_000_000_000),
        ("a.cpuprofile", json.dumps(files.CPU_PROFILE).encode(), "hot", 8_000_000),
        ("a.heapprofile", json.dumps(files.HEAP_PROFILE).encode(), "b", 72),
    ]:
        app.drop(name, data)
        expect(app.page.locator(".chip")).to_contain_text(name)
        assert (app.total(), function in app.top()) == (total, True), name
        assert app.state["to"].startswith("2026-01-01T12:00:")
        stored = app.db.count("profiles")
        app.drop(name, data)
        expect(app.page.locator(".toast", has_text=f"{name}: 0 profiles imported")).to_be_visible()
        assert app.db.count("profiles") == stored

    app.drop("perf.data", b"PERFILE2" + bytes(96))
    expect(app.page.locator(".toast.failed")).to_contain_text("perf script")


def test_an_import_shows_just_its_file_and_can_be_changed_and_undone(visit, server):
    server.store([cpu_profile({"main;neighbour": 9})])
    app = visit(server, view="profile", inverted=1)
    app.drop("dump.otlp", otlp.frame([cpu_profile({"main;sent": 2})]))
    expect(app.page.locator(".chip")).to_contain_text("dump.otlp")
    assert set(app.top()) == {"main", "sent"}
    assert app.click("Undo import").state == {"view": "profile", "inverted": "1"}
    expect(app.page.locator(".top")).to_contain_text("neighbour")
    assert app.db.count("profiles") == 1

    app.drop("heap.txt", b"main;keep 2048\n")
    app.click("Set service, type or time").fill("Service", "cache").fill("Sampling period", "often")
    app.fill("Sample type", "alloc_space/bytes").fill("Start", "2026-01-01T12:00").press("Enter")
    expect(app.page.get_by_role("dialog")).to_contain_text("expected a time such as 10ms")
    app.fill("Sampling period", "").press("Enter")
    expect(app.page.locator(".summary b")).to_have_text("2.00 KiB")
    rows = app.db.rows("SELECT service_name, kind, time_unix_nano FROM profiles ORDER BY 1")
    assert rows == [("api", "cpu", NOON), ("cache", "alloc", NOON)]


def test_two_exports_come_back_as_two_services(visit, fleet, server):
    app, other = visit(fleet), visit(server)
    for service in ("api", "worker"):
        app.open(view="profile", select=f'{{service_name="{service}"}}')
        name, data = app.click("Export").save("pprof")
        assert name.startswith(f"{service}-cpu-")
        other.drop(name, data)
        expect(other.page.locator(".chip")).to_contain_text(name)
        assert other.total() == app.total()
    assert server.db.value("SELECT count(DISTINCT service_name) FROM profiles") == 2


def test_nothing_is_no_success_and_the_menu_tells_of_hide(visit, fleet):
    app = visit(fleet, view="profile", select='{service_name="none"}', hide="main").click("Export")
    expect(app.page.get_by_role("button", name="OTLP", exact=True)).to_contain_text("ignores Hide")
    expect(app.click("pprof").page.locator(".toast.failed")).to_contain_text("No samples match")
    assert app.asked("export") == 0
    app.drop("empty.folded", b"")
    expect(app.page.locator(".toast.failed").last).to_contain_text("no profiles in it")
