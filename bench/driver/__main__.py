"""Measures profstore beside its peers, and prints Markdown. Exits with 1 if a section fails to run.

A missed target is marked in its row. docs/performance.md explains the method.
"""

import argparse
import os
import re
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from driver import (
    day,
    findings,
    fleet,
    ingest,
    jobs,
    page,
    queries,
    scale,
    sdks,
    selection,
    small,
    soak,
    summaries,
)
from driver.bench import SIZES, Bench
from driver.process import Failure, say

COMPARISONS = [
    ingest.ingest,
    sdks.sdks,
    queries.queries,
    day.day,
    findings.findings,
    summaries.summaries,
    summaries.billion,
    page.page,
    page.page_day,
    fleet.fleet,
    fleet.fleet_day,
    ingest.transports,
    small.small,
    scale.scale,
    selection.selection,
    selection.fleet_selection,
    soak.soak,
    soak.overload,
]
SECTIONS = {section.__name__: section for section in [*COMPARISONS, jobs.jobs, jobs.cookbook]}
USUAL = SECTIONS.keys() - {"billion", "fleet_day"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {n:17}{s.__doc__}" for n, s in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help="default: all but billion and fleet_day"
    )
    parser.add_argument("--size", choices=SIZES, default="quick", help="default: quick")
    parser.add_argument(
        "--input",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="length-prefixed OTLP requests, or one as .pb, perhaps gzipped. May be repeated. "
        "They replace the generated fleets in ingest and queries, and add columns to jobs",
    )
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="FOLDER",
        help="keep the filled stores of day and billion there, and use them if they are there",
    )
    arguments = parser.parse_args()
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f"there is no section {name!r}: choose from {', '.join(SECTIONS)}")
    for file in arguments.input:
        if not file.is_file():
            parser.error(f"{file} is not a file")
    return arguments


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    return (
        f"{cores} cores of {model[1] if model else os.uname().machine}, {memory:.0f} GB of memory"
    )


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers are stopped
    chosen = [s for name, s in SECTIONS.items() if name in (arguments.sections or USUAL)]
    # /tmp is often in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR", "/var/tmp")) as folder:
        if arguments.size == "large" and shutil.disk_usage(folder).free < 20 * 2**30:
            say(f"error: the large size needs 20 GB free in {folder}; TMPDIR names another place")
            return 1
        bench = Bench(SIZES[arguments.size], Path(folder), arguments.input, arguments.keep)
        print(f"Size {arguments.size}, on {describe_machine()}.")
        if chosen[0] in COMPARISONS:
            bench.report.comparisons()
        for section in chosen:
            began = time.monotonic()
            try:
                section(bench)
            except Failure as failure:
                bench.report.fail(section.__name__, failure)
            say(f"{section.__name__} took {time.monotonic() - began:.0f} s")
    print(f"\nTargets met: {bench.report.met}. Missed: {bench.report.missed}.")
    return int(bench.report.failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
