"""Running the profilers, and reading the store for a comparison with them."""

import os
import subprocess
from collections import Counter
from pathlib import Path

from support.product import PATIENCE, environment

PROGRAMS = Path(__file__).parent / "programs"
JARS = Path(os.environ["JARS"])
PYTHON_TOOLS = Path(os.environ["PYTHON_TOOLS"])


def output_of(*command, env=None, cwd=None):
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        env=environment({"LC_ALL": "C.UTF-8"} | (env or {})),
        cwd=cwd,
        timeout=PATIENCE,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sums(db, key, where, value="value"):
    """The sums of the samples that pass `where`, by the SQL expression `key`."""
    query = f"SELECT {key}, sum({value}) FROM samples LEFT JOIN stacks USING (stack_id)"
    return Counter(dict(db.rows(f"{query} WHERE {where} GROUP BY 1")))


def hottest(db, where="kind = 'cpu'"):
    return sums(db, "leaf", where).most_common(1)[0][0]
