#!/usr/bin/python3
"""Times `profstore symbols add` beside llvm-symbolizer, on the same addresses of one debug file.

It needs binutils, llvm and a release build. Without a file, it fetches Debian's librbd1-dbg.
"""

import argparse
import json
import os
import random
import re
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

BINARY = Path(os.environ.get("PROFSTORE", Path(__file__).parents[1] / "build" / "profstore"))
REPEATS = 3

Command = list[str | Path]


def output_of(command: Command, folder: Path | None = None) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def fetch_debug_file(folder: Path) -> Path:
    output_of(["apt-get", "download", "librbd1-dbg"], folder)
    output_of(["dpkg", "--extract", *folder.glob("*.deb"), folder / "package"])
    return max(folder.rglob("*.debug"), key=lambda file: file.stat().st_size)


def pick_addresses(file: Path, count: int) -> list[int]:
    """Evenly over all functions, so that nearly every compilation unit must be read."""
    rows = map(str.split, output_of(["nm", "--print-size", "--defined-only", file]).splitlines())
    functions = {int(r[0], 16): int(r[1], 16) for r in rows if len(r) == 4 and r[2] in "tTwW"}
    code = [at for start, size in functions.items() for at in range(start, start + size, 4)]
    return sorted(set(random.Random(1).sample(code, min(count, len(code)))))


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields: tuple[int, int | bytes]) -> bytes:
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def pprof_of(build_id: str, addresses: list[int]) -> bytes:
    """A sample for each address, in a mapping with no range: the addresses are the file's own."""
    strings = [b"", b"samples", b"count", b"program", build_id.encode()]
    return message(
        (1, message((1, 1), (2, 2))),
        *((2, message((1, i + 1), (2, 1))) for i in range(len(addresses))),
        (3, message((1, 1), (5, 3), (6, 4))),
        *((4, message((1, i + 1), (2, 1), (3, at))) for i, at in enumerate(addresses)),
        *((6, string) for string in strings),
    )


def resident_bytes(pid: int) -> int:
    """Of a process and its children."""
    total = 0
    with suppress(OSError):
        total = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        total += sum(resident_bytes(int(child)) for child in children)
    return total


def measure(command: Command, source: Path, target: Path) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak MiB."""
    with source.open() as stdin, target.open("w") as stdout:
        began, peak = time.perf_counter(), 0
        process = subprocess.Popen(command, stdin=stdin, stdout=stdout)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.01)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - began, ended[2].ru_utime + ended[2].ru_stime, peak / 2**20


def report(name: str, run: Callable[[], tuple[float, float, float]]) -> None:
    seconds, cpu, peak = map(statistics.median, zip(*(run() for _ in range(REPEATS)), strict=True))
    print(f"{name:24}{seconds:6.2f} s {cpu:6.2f} CPU s {peak:6.0f} MiB")


def count_agreement(store: Path, answers: Path) -> int:
    """Addresses with the same lines all along their inline chain. The tests compare the names."""
    query = "SELECT line FROM frames WHERE stack_id = ? ORDER BY depth"
    with closing(sqlite3.connect(store)) as connection:
        stacks = connection.execute("SELECT stack_id FROM samples").fetchall()
        chains = [[line or 0 for (line,) in connection.execute(query, stack)] for stack in stacks]
    blocks = answers.read_text(errors="replace").strip().split("\n\n")
    expected = [[int(row.split(":")[-2]) for row in block.split("\n")[1::2]] for block in blocks]
    return sum(ours == theirs for ours, theirs in zip(chains, expected, strict=True))


def compare(file: Path, count: int, folder: Path) -> None:
    notes = subprocess.run(["readelf", "-n", file], capture_output=True, text=True, check=False)
    (build_id,) = re.findall(r"Build ID: (\w+)", notes.stdout)
    addresses = pick_addresses(file, count)
    print(f"{len(addresses):,} addresses in a file of {file.stat().st_size / 2**20:.0f} MiB")
    listed, profile, answers = folder / "addresses", folder / "profile.pb", folder / "answers"
    listed.write_text("".join(f"{address:#x}\n" for address in addresses))
    profile.write_bytes(pprof_of(build_id, addresses))
    store = folder / "store" / "profstore.db"

    def add() -> tuple[float, float, float]:
        shutil.rmtree(store.parent, ignore_errors=True)
        store.parent.mkdir()
        output_of([BINARY, "import", "--db", store, profile])
        command: Command = [BINARY, "symbols", "add", "--db", store, "--format", "json", file]
        return measure(command, listed, folder / "added")

    report("profstore symbols add", add)
    report("llvm-symbolizer", lambda: measure(["llvm-symbolizer", "--obj", file], listed, answers))
    named = json.loads((folder / "added").read_text())[0]["named"]
    print(f"{named:,} named; {count_agreement(store, answers):,} with the same chain of lines")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="an ELF file with DWARF and a build id")
    parser.add_argument("--addresses", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compare(options.file or fetch_debug_file(folder), options.addresses, folder)


if __name__ == "__main__":
    main()
