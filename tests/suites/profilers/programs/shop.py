"""Spends half a second of CPU time in one function."""

import time


def hot():
    total = 0
    while time.process_time() < 0.5:
        for number in range(100_000):
            total += number


hot()
