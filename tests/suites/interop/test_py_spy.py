"""A real recording by py-spy, whose names hold their file and line."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

PROGRAM = """
import time
def parse():
    a = sum(n * n for n in range(3000))
    return a + len(sorted(map(str, range(3000))))
def main():
    end = time.process_time() + 1
    while time.process_time() < end:
        parse()
main()
"""


def test_functions_and_lines_agree_with_its_output(db, tmp_path):
    program, output = tmp_path / "my app (old).py", tmp_path / "profile.txt"
    program.write_text(PROGRAM)
    py_spy = Path(os.environ["PUBLISHED_PYTHON"]).with_name("py-spy")
    # Its status is not checked: it can fail to reap the program, after it has written everything.
    subprocess.run(
        [py_spy, "record", "-f", "raw", "-r", "200", "-o", output, "--", sys.executable, program],
        check=False,
    )
    by_function, by_line = Counter(), Counter()
    for stack, count in (line.rsplit(" ", 1) for line in output.read_text().splitlines()):
        for frame in set(stack.split(";")):
            by_line[frame] += int(count)
        for function in {frame.split(" ")[0] for frame in stack.split(";") if frame}:
            by_function[function] += int(count)

    db.run("import", output)
    top = ("top", "--format=json", "--limit=0")
    assert {row["function"]: row["total"] for row in db.run(*top).json()} == by_function
    lines = {
        row["line"]: row["total"]
        for row in db.run(*top, "--granularity=line").json()
        if row["function"].startswith("parse ") and row["file"] == program.name
    }
    assert lines.keys() >= {4, 5}
    assert lines == {line: by_line[f"parse ({program.name}:{line})"] for line in lines}
