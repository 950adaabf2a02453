"""Starting programs, and reading what they spend."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Self

ROOT = Path(__file__).resolve().parents[2]
MEGABYTE = 2**20
REPEATS = 5

Argument = str | int | float | Path

# Neither the caller's profstore settings nor a proxy may change what is measured.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith("PROFSTORE_") and not name.lower().endswith("_proxy")
}


class Failure(Exception):
    """A program did not do what was to be measured."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass
class Outcome:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    output: bytes


def run(*command: Argument, stdin: int | None = None, keep_output: bool = True) -> Outcome:
    """Runs a command to its end, and raises Failure unless it succeeds."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL if stdin is None else stdin,
            stdout=output if keep_output else subprocess.DEVNULL,
            stderr=errors,
            env=ENVIRONMENT,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            raise Failure(f"{' '.join(words)}: {errors.read().decode(errors='replace').strip()}")
        output.seek(0)
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Outcome(seconds, cpu_seconds, usage.ru_maxrss / 1024, output.read())


def seconds_of(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


@contextmanager
def repeating(action: Callable[[int], object], pause: float) -> Iterator[None]:
    """Meanwhile, a thread calls the action after each pause, with the number of the repeat."""
    finished = threading.Event()

    def repeat() -> None:
        count = 0
        while not finished.wait(pause):
            action(count := count + 1)

    with ThreadPoolExecutor() as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            finished.set()
        running.result()


def median_seconds(action: Callable[[int], object]) -> float:
    """The action gets the number of the repeat, with which to ask something new each time."""
    times = []
    for repeat in range(REPEATS):
        began = time.perf_counter()
        action(repeat)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


@dataclass
class Lifetime:
    cpu_seconds: float
    written_bytes: int


class Daemon:
    """A program that runs until the `with` block ends."""

    grpc: str
    http: str

    def __init__(self, *command: Argument) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by __exit__)
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=ENVIRONMENT,
            text=True,
        )

    def _number(self, file: str, field: str) -> int:
        text = Path(f"/proc/{self.process.pid}/{file}").read_text()
        return int(text.partition(f"\n{field}:")[2].split()[0])

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, ended ones too."""
        # The clock that clock_getcpuclockid() gives on Linux. /proc counts only in 10 ms steps.
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def peak_megabytes(self) -> float:
        return self._number("status", "VmHWM") / 1024

    def resident_megabytes(self) -> float:
        return self._number("status", "VmRSS") / 1024

    def failure(self, what: str) -> Failure:
        self._log.seek(0)
        return Failure(f"{what}: {self._log.read().decode(errors='replace')[-2000:]}")

    def stop(self) -> Lifetime:
        """Stops it cleanly."""
        self.process.terminate()
        os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOWAIT)  # its /proc entry stays
        written = self._number("io", "write_bytes")
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        if self.process.returncode:
            raise self.failure(f"exit status {self.process.returncode}")
        return Lifetime(usage.ru_utime + usage.ru_stime, written)

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with self._log:
            if self.process.returncode is None and error is None:
                self.stop()
            with self.process:
                self.process.kill()
