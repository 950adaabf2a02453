"""Functions, lines and inline chains agree with llvm-symbolizer's."""

import json
import os
import random
import shutil
import socket
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

import pytest
from recording import Recording, compile_to

from support.native import Binary, names, profile_of, tool
from support.product import wait_until

CONVENTIONS = ("ebpf", "pprof")
RUST = "rustc --edition=2021 -O -g -Clink-arg=-Wl,--build-id routes.rs"
LLD = "-fuse-ld=lld -Wl,--build-id -ffunction-sections -Wl,--gc-sections"

# How each is built, and a name that must be among its recorded frames.
BUILDS = {
    "c-pie": ("gcc -O2 -g grow.c tree.c", "rotate"),
    "c-fixed": ("gcc -O3 -gdwarf-4 -no-pie -flto grow.c tree.c", "descend"),
    "c-shared": ("gcc -O2 -g grow.c -L{folder} -ltree", "descend"),
    "c-lld": (f"clang -O2 -g {LLD} grow.c tree.c", "descend"),
    "c++": ("g++ -O2 -g -gz words.cc", "words::count(words::Counter&, std::function<"),
    "c++-lld": (f"clang++ -O2 -g {LLD} words.cc", "words::MapCounter<std::map<"),
    "rust": (RUST, "routes::Graph<W>::distances"),
    "rust-v0": (f"{RUST} -Csymbol-mangling-version=v0", "<routes::Graph<u8>>::distances"),
}


def record(folder, kind):
    libraries = []
    if kind == "c-shared":
        libraries = [Binary(compile_to(folder / "libtree.so", "gcc -O2 -g -shared -fPIC tree.c"))]
    program = Binary(compile_to(folder / "program", BUILDS[kind][0].format(folder=folder)))
    return Recording(folder, program, *libraries)


def spread(recording, count=4000):
    """Stacks of one frame from all over the code, of which a recording meets only the hot part."""
    frames = [
        (index, address)
        for index, loaded in enumerate(recording.loaded)
        for addresses in loaded.binary.functions.values()
        for address in addresses
    ]
    return [[frame] for frame in random.Random(1).sample(frames, min(count, len(frames)))]


def simplified(function, file, line, column):
    """Line 0 stands for no place in the source, and so its file means nothing."""
    return (function, os.path.normpath(file), line, column) if line else (function,)


def ask_llvm(binary, addresses):
    command = ["llvm-symbolizer", "--output-style=JSON", "--no-demangle", "--obj", binary.full]
    answers = tool(*command, stdin="".join(f"{address:#x}\n" for address in addresses))
    return [
        [
            simplified(frame["FunctionName"], frame["FileName"], frame["Line"], frame["Column"])
            for frame in json.loads(answer)["Symbol"]
        ]
        for answer in answers.splitlines()
    ]


def assert_agreement(db, recording, stacks):
    expected = {}
    for index, loaded in enumerate(recording.loaded):
        # llvm-symbolizer puts the stubs that call other files down to the function before them.
        text = loaded.binary.section(".text")
        own = sorted({at for stack in stacks for i, at in stack if i == index and at in text})
        answers = ask_llvm(loaded.binary, own)
        expected |= {(index, at): answer for at, answer in zip(own, answers, strict=True)}
    assert len(expected) > 400
    assert sum(len(chain) > 2 for chain in expected.values()) > 5

    profiles = db.export("--symbolized")
    assert len(profiles) == len(CONVENTIONS)
    for profile in profiles:
        found = {
            frame: [simplified(x.system_name, x.file, x.line, x.column) for x in location.lines]
            for stack, sample in zip(stacks, profile.samples, strict=True)
            for frame, location in zip(stack, sample.stack, strict=True)
        }
        wrong = [(at, found[at], chain) for at, chain in expected.items() if found[at] != chain]
        assert len(wrong) <= len(expected) / 1000, (len(expected), len(wrong), wrong[:3])


@pytest.mark.parametrize("kind", BUILDS)
def test_recorded_programs(db, server, tmp_path, kind):
    recording = record(tmp_path, kind)
    stacks = recording.stacks + spread(recording)
    server.store([recording.profile(convention, stacks) for convention in CONVENTIONS])
    assert db.value("SELECT count(*) FROM frames WHERE function NOT LIKE '%+0x%'") == 0

    db.run("symbols", "add", *(loaded.binary.debug for loaded in recording.loaded))
    assert_agreement(db, recording, stacks)
    functions = db.column("SELECT DISTINCT function FROM frames")
    assert any(function.startswith(BUILDS[kind][1]) for function in functions), functions
    assert [function for function in functions if function.startswith(("_Z", "_R"))] == []


@contextmanager
def debuginfod(folder, binaries):
    """Yields its URL, once it has indexed the binaries' debug files."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    def has(binary):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(f"{url}/buildid/{binary.build_id}/debuginfo"):
            return True
        return False

    command = ["debuginfod", "--port", str(port), "--database", folder.with_suffix(".sqlite")]
    environment = {"PATH": os.environ["PATH"]}  # with no upstream servers
    with subprocess.Popen(
        [*command, "-F", folder], env=environment, stderr=subprocess.DEVNULL
    ) as process:
        try:
            wait_until(lambda: all(map(has, binaries)), "debuginfod's index")
            yield url
        finally:
            process.kill()


@pytest.mark.parametrize("kind", ["c-shared", "c++", "rust"])
def test_through_debuginfod(db, serve, tmp_path, kind):
    recording = record(tmp_path, kind)
    binaries = [loaded.binary for loaded in recording.loaded]
    stacks = recording.stacks + spread(recording)
    served = tmp_path / "served"
    served.mkdir()
    for binary in binaries:
        shutil.copy(binary.debug, served)
    db.load([recording.profile(convention, stacks) for convention in CONVENTIONS])

    with debuginfod(served, binaries) as url:
        server = serve("--debuginfod", url)
        wait_for_downloads(db, server, len(binaries))
    assert_agreement(db, recording, stacks)


def wait_for_downloads(db, server, count):
    def downloads():
        return server.get("/api/v1/status").json()["symbols"]["downloads"]

    wait_until(lambda: downloads() == count, "the downloads")
    wait_until(lambda: not db.value("SELECT max(fresh) FROM _symbol_files"), "the names")


def test_dwz_supplement(db, serve, tmp_path):
    """Distributions move the DWARF that a package's binaries share into a file of its own."""
    recording = record(tmp_path, "c++")
    binary = recording.loaded[0].binary
    served = tmp_path / "served"
    served.mkdir()
    twins = [served / "first", served / "second"]
    for twin in twins:
        tool("objcopy", "--decompress-debug-sections", binary.debug, twin)
    tool("dwz", "--multifile", served / "shared", *twins)
    stacks = spread(recording)
    db.load([recording.profile(convention, stacks) for convention in CONVENTIONS])

    db.run("symbols", "add", twins[0])
    partial = names(db)
    with debuginfod(served, [binary]) as url:
        wait_for_downloads(db, serve("--debuginfod", url), 1)
    assert_agreement(db, recording, stacks)
    whole = names(db)
    assert partial != whole
    assert [chain.split(";")[0] for chain in partial] == [chain.split(";")[0] for chain in whole]


def test_other_ways_to_split_a_debug_file(db, tmp_path):
    binary = Binary(compile_to(tmp_path / "program", BUILDS["c-lld"][0]))
    tool("eu-strip", "-f", tmp_path / "elfutils.debug", "-o", tmp_path / "rest", binary.full)
    tool("llvm-objcopy", "--only-keep-debug", binary.full, tmp_path / "llvm.debug")
    for name in ("elfutils", "llvm"):
        store = type(db)(tmp_path / f"{name}.db")
        store.load([profile_of(binary.runtime([binary.functions["main"].start]))])
        store.run("symbols", "add", tmp_path / f"{name}.debug")
        assert names(store) == ["main"]
