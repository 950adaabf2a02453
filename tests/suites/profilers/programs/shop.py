"""Spends half a second of CPU time in one function."""

import time


def hot():
    total = 0
    # A profiler's own start-up is on the same clock, and can take that long.
    end = time.process_time() + 0.5
    while time.process_time() < end:
        for number in range(100_000):
            total += number


hot()
