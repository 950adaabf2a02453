"""Go's tools see the same in an export as in the original, and the same as `profstore top`."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support import corpus, pprof
from support.pyroscope import make_pprof

WORKLOAD = Path(__file__).parent / "workload"
ROW = re.compile(
    r"\s*(-?\d+)\S*\s+\S+%\s+\S+%\s+(-?\d+)\S*\s+\S+%\s+(.*?)( \((partial-)?inline\))?"
)


def go(*arguments):
    done = subprocess.run(
        ["go", *arguments], cwd=WORKLOAD, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    go("build", "-buildvcs=false", "-o", folder / "workload")
    subprocess.run([folder / "workload"], cwd=folder, check=True)
    return folder


def report(path, *options):
    """Without symbolization, so that it depends on the file alone. The name in its heading is the
    first mapping's, and an export puts the program there even if the original did not. An export
    also says in comments how its values add up, which the original leaves unsaid."""
    text = go("tool", "pprof", "-symbolize=none", "-nodefraction=0", *options, path)
    return re.sub(r"(?m)^(File: |Build ID: |profstore\.temporality=).*\n", "", text)


def rows_of(top):
    """{function: (self, total)}. pprof has one row for all of a binary's unnamed frames."""
    found = [row for row in map(ROW.fullmatch, top.splitlines()) if row]
    return {row[3]: (int(row[1]), int(row[2])) for row in found}


def our_rows(db, *options):
    rows = db.run("top", "--limit=0", "--raw-names", "--format=json", *options).json()
    return {row["function"]: (row["self"], row["total"]) for row in rows if row["total"]}


def assert_same_rows(ours, theirs):
    assert theirs
    unnamed = Counter()
    for name in [name for name in ours if name not in theirs]:
        binary = re.fullmatch(r"(?:(.*)\+)?0x[0-9a-f]+", name)
        assert binary, name
        unnamed[f"[{binary[1]}]" if binary[1] else "<unknown>"] += ours.pop(name)[0]
    assert unnamed == Counter({name: theirs.pop(name)[0] for name in [*theirs] if name not in ours})
    assert ours == theirs


def check(db, original):
    export = db.path.with_name("export.pprof")
    db.run("import", original)
    db.run("export", "--format", "pprof", "-o", export)

    for view in ["-top"], ["-top", "-addresses"], ["-tags"]:
        assert report(export, *view) == report(original, *view)
    header, _ = pprof.meaning(original.read_bytes())
    for kind in map(dict, header["sample_type"]):
        options = "-top", f"-sample_index={kind['type']}", f"-unit={kind['unit']}"
        top = report(original, *options)
        assert report(export, *options) == top
        assert_same_rows(our_rows(db, "--type", kind["type"], "--unit", kind["unit"]), rows_of(top))


@pytest.mark.parametrize("name", ["cpu", "heap", "mutex"])
def test_fresh_go_profiles(db, recorded, name):
    original = recorded / f"{name}.pprof"

    check(db, original)

    unit = "bytes" if name == "heap" else "nanoseconds"
    assert_same_rows(our_rows(db), rows_of(report(original, "-top", f"-unit={unit}")))


@corpus.needs_corpus
@pytest.mark.parametrize("path", sorted(corpus.CORPUS.glob("pprof/*")), ids=lambda path: path.name)
def test_real_profiles(db, path):
    check(db, path)


def test_the_compiler_optimizes_by_an_export(db, recorded, tmp_path):
    export = tmp_path / "default.pgo"
    db.run("import", recorded / "cpu.pprof")
    db.run("export", "--format", "pprof", "-o", export)

    def decisions(profile):
        return go(
            "build", "-buildvcs=false", f"-pgo={profile}", "-gcflags=-m", "-o", tmp_path / "a"
        )

    assert "inlining call to mix" not in decisions("off")
    assert "inlining call to mix" in decisions(export)


@pytest.mark.parametrize("subtraction", ["-base", "-diff_base"])
def test_shares_with_negative_values(db, tmp_path, subtraction):
    for name, stacks in {
        "old": {"m;grow": [100], "m;shrink": [300], "m;gone": [50]},
        "new": {"m;grow": [170], "m;shrink": [20], "m;fresh": [5]},
    }.items():
        (tmp_path / name).write_bytes(make_pprof(stacks))
    difference = tmp_path / "difference"
    report(tmp_path / "new", "-proto", f"-output={difference}", f"{subtraction}={tmp_path / 'old'}")
    rows = re.findall(r"(?m)^ *\S+ +([\d.]+)% +\S+% +\S+ +\S+% +(\w+)$", report(difference, "-top"))
    db.run("import", difference)
    ours = {r["function"]: abs(r["self_percent"]) for r in db.run("top", "--format=json").json()}
    assert ours == pytest.approx({name: float(share) for share, name in rows}, abs=0.01)
