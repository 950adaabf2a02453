"""`perf script` in its layouts, against `perf report`."""

import re
from collections import Counter

import pytest
from tools import output_of, sums

LAYOUTS = [
    [],
    ["--header", "--ns", "-F", "+pid,+misc", "--show-task-events", "--show-mmap-events"],
    ["--hide-call-graph"],
    ["-F", "comm,pid,tid,period,event,ip,sym"],
    ["-F", "comm,tid,cpu,time,period,event,ip,sym,dso"],
]


@pytest.fixture(scope="module")
def recording(built, shop_program):
    file = built / "perf.data"
    events = ["-e", "cpu-clock,page-faults", "-F", 499, "--sample-cpu"]
    output_of("perf", "record", "--no-buildid-cache", "-g", *events, "-o", file, shop_program)
    return file


def reported(recording, key):
    """For each event, the periods by the sort key, where the samples fell."""
    options = ["--stdio", "--no-children", "-g", "none", "-t", "|", "-F", f"period,{key}"]
    found = {}
    for line in output_of("perf", "report", "-i", recording, *options).splitlines():
        if heading := re.match(r"# Samples: .* of event '([\w-]+)", line):
            event = found[heading[1]] = Counter()
        elif line.strip() and not line.startswith("#"):
            period, name = line.split("|")
            event[re.sub(r"^\[.\] ", "", name.strip())] += int(period)
    return found


def load(db, recording, *options):
    said = db.run(
        "import", "-", stdin=output_of("perf", "script", "-i", recording, *options).encode()
    )
    assert "skipped" not in said.stderr


def named(periods):
    return {
        name: period
        for name, period in periods.items()
        if name and not re.search(r"0x|unknown|^0+$", name)
    }


@pytest.mark.parametrize("layout", LAYOUTS, ids=" ".join)
def test_each_event_agrees_with_perf_report(db, recording, layout):
    load(db, recording, *layout)

    by_symbol, by_command = reported(recording, "sym"), reported(recording, "comm")
    assert by_symbol.keys() == {"cpu-clock", "page-faults"}
    for event in by_symbol:
        assert named(sums(db, "leaf", f"sample_type = '{event}'")) == named(by_symbol[event])
        assert sums(db, "thread_name", f"sample_type = '{event}'") == by_command[event]
    assert sums(db, "leaf", "kind = 'cpu'", "value_ns")["hot"] == by_symbol["cpu-clock"]["hot"]


def test_threads_belong_to_their_process_and_frames_have_types(db, recording):
    load(db, recording, "-F", "+pid")

    assert db.column("SELECT DISTINCT service_name FROM samples") == ["shop"]
    assert {"shop", "noise: reader 7"} <= set(sums(db, "thread_name", "true"))
    assert any(stack.endswith("main;hot") for stack in sums(db, "folded", "stack_id"))
    kernel = reported(recording, "dso")["cpu-clock"]["[kernel.kallsyms]"]
    in_kernel = """stack_id IN (SELECT stack_id FROM frames
        WHERE depth = 0 AND frame_type = 'kernel' AND binary = '[kernel.kallsyms]')"""
    assert sums(db, "kind", in_kernel)["cpu"] == kernel


def test_source_lines(db, recording):
    load(db, recording, "-F", "+srcline", "--dsos", "shop", "--max-stack", 1)

    assert db.column("SELECT DISTINCT file FROM frames WHERE function = 'hot'") == ["shop.c"]


def test_perf_data_is_named(db, recording):
    assert "perf script" in db.run("import", recording, status=1).stderr
