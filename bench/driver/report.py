"""The results as Markdown tables, printed row by row as they are measured."""

import math
from dataclasses import dataclass

from driver.process import Failure, say


def figure(value: float) -> str:
    """Three significant digits, and never an exponent."""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(digits, 0), 4)}f}"


@dataclass(frozen=True)
class Quantity:
    value: float
    unit: str = ""

    def __str__(self) -> str:
        return f"{figure(self.value)} {self.unit}".strip()


def milliseconds(seconds: float) -> Quantity:
    return Quantity(seconds * 1e3, "ms")


def microseconds(seconds: float) -> Quantity:
    return Quantity(seconds * 1e6, "µs")


def megabytes(value: float) -> Quantity:
    return Quantity(value, "MB")


class Report:
    def __init__(self) -> None:
        self.met = 0
        self.missed = 0
        self.failed = False

    def fail(self, name: str, failure: Failure) -> None:
        say(f"error: {name}: {failure}")
        self.failed = True

    def table(self, *columns: str) -> None:
        print()
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells: object) -> None:
        print("|", " | ".join(str(cell).replace("|", "\\|") for cell in cells), "|", flush=True)

    def verdict(self, value: float, limit: float | None) -> str:
        if limit is None:
            return ""
        if value <= limit:
            self.met += 1
            return "met"
        self.missed += 1
        return "**missed**"

    def comparisons(self) -> None:
        self.table("measure", "profstore", "beside", "ratio", "target", "")

    def heading(self, text: str) -> None:
        self.row(f"**{text}**", *[""] * 5)

    def compare(
        self, name: str, ours: Quantity, peer: str, theirs: Quantity, limit: float | None = None
    ) -> None:
        """A row whose target, if it has one, is the highest ratio of ours to theirs."""
        ratio = ours.value / theirs.value
        target = "" if limit is None else f"≤ {limit:g} ×"
        verdict = self.verdict(ratio, limit)
        self.row(name, ours, f"{peer}: {theirs}", f"{figure(ratio)} ×", target, verdict)

    def measure(self, name: str, ours: Quantity, limit: float | None = None) -> None:
        """A row whose target, if it has one, is the highest value in the same unit."""
        target = "" if limit is None else f"≤ {limit:,g} {ours.unit}".strip()
        self.row(name, ours, "", "", target, self.verdict(ours.value, limit))
