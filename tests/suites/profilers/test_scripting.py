"""Node.js against V8's own counts, and Python's profilers against their own totals."""

import json
import re
from collections import Counter

import pytest
from tools import PROGRAMS, PYTHON_TOOLS, hottest, output_of, sums

from support.product import BINARY


def named(counts):
    return {name: count for name, count in counts.items() if name and name[0] != "(" and count}


def test_a_cpu_profile_of_node(db, tmp_path):
    output_of("node", "--cpu-prof", "--cpu-prof-name=a", PROGRAMS / "shop.js", cwd=tmp_path)
    profile = json.loads((tmp_path / "a").read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in profile["nodes"]}
    counts = Counter(names[node] for node in profile["samples"])

    db.run("import", tmp_path / "a")

    query = "SELECT leaf, count(*) FROM events JOIN stacks USING (stack_id) GROUP BY 1"
    assert named(dict(db.rows(query))) == named(counts)
    assert (
        db.value("SELECT count(*) FROM events WHERE sample_type = 'idle'") == counts["(idle)"] > 0
    )
    elapsed = sum(profile["timeDeltas"][1:]) * 1000
    assert db.value("SELECT sum(total) FROM profiles") == pytest.approx(elapsed, rel=0.05)
    lines = db.rows("SELECT DISTINCT file, line FROM frames WHERE function = 'hot'")
    assert (str(PROGRAMS / "shop.js"), 4) in lines


def test_a_heap_profile_of_node(db, tmp_path):
    output_of("node", "--heap-prof", "--heap-prof-name=a", PROGRAMS / "shop.js", cwd=tmp_path)
    sizes, nodes = Counter(), [json.loads((tmp_path / "a").read_text())["head"]]
    for node in nodes:
        sizes[node["callFrame"]["functionName"]] += node["selfSize"]
        nodes += node["children"]

    db.run("import", tmp_path / "a")

    stored = sums(db, "leaf", "kind = 'inuse' AND temporality = 'snapshot'")
    assert named(stored) == named(sizes)
    assert stored.total() == sizes.total() > 10**6


def test_the_events_of_pyinstrument(db, tmp_path):
    file = tmp_path / "a.json"
    output_of(PYTHON_TOOLS / "pyinstrument", "-r", "speedscope", "-o", file, PROGRAMS / "shop.py")
    events = json.loads(file.read_text())["profiles"][0]["events"]

    db.run("import", file)

    assert hottest(db) == "hot"
    elapsed = (events[-1]["at"] - events[0]["at"]) * 1e9
    assert db.value("SELECT total_ns FROM profiles") == pytest.approx(elapsed, abs=10)


def follow_the_advice(db, file, pattern):
    (command,) = re.findall(
        pattern + r" \| profstore import -", db.run("import", file, status=1).stderr
    )
    path = f"{PYTHON_TOOLS}:{BINARY.parent}:/usr/bin"
    script = command.replace("FILE", str(file))
    output_of("bash", "-o", "pipefail", "-c", script, env={"PATH": path, "PROFSTORE_DB": db.path})


def test_the_advice_for_cprofile_works(db, tmp_path):
    file = tmp_path / "a.prof"
    output_of(PYTHON_TOOLS / "python", "-m", "cProfile", "-o", file, PROGRAMS / "shop.py")

    follow_the_advice(db, file, "python -m .*")

    assert hottest(db).endswith(":hot")


def test_the_advice_for_a_chrome_trace_works(db, tmp_path):
    tracing = "--trace-event-categories=disabled-by-default-v8.cpu_profiler"
    output_of("node", tracing, "--cpu-prof", PROGRAMS / "shop.js", cwd=tmp_path)

    follow_the_advice(db, tmp_path / "node_trace.1.log", "jq .*")

    assert sums(db, "leaf", "kind = 'cpu'")["hot"] > 10**7
