"""How fast and how close estimates are, and what summaries and history take."""

import json
import random
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from driver import day
from driver.bench import Bench
from driver.process import Failure, median_seconds, repeating, seconds_of
from driver.product import Server, Store
from driver.report import Quantity
from driver.workload import Workload, stream

LIMIT_SECONDS = 0.4
RANGES = 3
# How long the ranges are that no query has asked for before.
LENGTHS = {"10 min": 600, "half an hour": 1800, "an hour": 3600, "6 hours": 21600}
# Just too few for an estimate, so they are the slowest to read.
MOST_EXACT = 1_600_000
# Errors are compared on ranges of up to this many samples, whose exact answers take seconds.
MOST_COMPARED = 12_000_000
LONG_AGO = 40 * 86400

Answer = dict[str, Any]
Shares = Callable[[Answer], Iterator[tuple[object, float]]]


def _ask(server: Server, report: str, options: dict[str, object]) -> Answer:
    return dict(json.loads(server.get(f"/api/v1/{report}", options)))


def _some_range(rng: random.Random, seconds: range, length: int) -> dict[str, object]:
    start = rng.choice(seconds[: max(len(seconds) - length, 1)])
    return {"from": start, "to": start + length}


def _time_new_ranges(bench: Bench, server: Server, store: Store) -> None:
    """Their ends fall anywhere, and no cache has their stacks."""
    rng, seconds = random.Random(2), store.seconds
    rate = sum(store.samples_by_service.values()) / len(seconds)
    lengths = LENGTHS | {
        "half of it": len(seconds) // 2,
        f"{MOST_EXACT:,} samples": int(MOST_EXACT / rate),
    }
    for name, length in lengths.items():
        asked = [_some_range(rng, seconds, length) | {"estimate": "true"} for _ in range(RANGES)]
        took = statistics.median(seconds_of(partial(server.answer, "tree", one)) for one in asked)
        bench.report.measure(
            f"flame graph, a new range of {name}", Quantity(took, "s"), LIMIT_SECONDS
        )


def _time(bench: Bench, store: Store) -> None:
    seconds, one = store.seconds, {"select": store.selector}
    middle = seconds[len(seconds) // 2]
    halves = {"from": middle, "base-from": seconds.start}
    views: list[tuple[str, str, dict[str, Any]]] = [
        ("flame graph", "tree", {}),
        ("top table", "top", {}),
        ("flame graph, one service", "tree", one),
        ("flame graph, one host", "tree", {"select": '{host.name="host-1"}'}),
        ("flame graph, the last quarter", "tree", {"from": seconds[len(seconds) // 4 * 3]}),
        ("inverted flame graph", "tree", {"inverted": "true"}),
        ("flame graph with a focus", "tree", {"focus": "handleCreate"}),
        ("callers", "callers", {"function": "handleCreate"}),
        ("timeline of one function", "timeline", {"function": "handleCreate"}),
        ("timeline by thread name", "timeline", {"by": "thread.name"}),
        ("diff of the two halves", "diff", halves),
        ("their flame graph", "diff-tree", halves),
        ("diff of two services", "diff", {**one, "base-select": '{service_name="java-5"}'}),
        ("source of one function", "source", {"function": "handleCreate"}),
    ]
    with Server(store) as server:
        first = seconds_of(lambda: server.answer("tree", {"estimate": "true"}))
        bench.report.measure(
            "first estimate after a start", Quantity(first, "s"), 2 * LIMIT_SECONDS
        )
        for name, report, options in views:

            def ask(repeat: int, report: str = report, options: dict[str, Any] = options) -> None:
                end = seconds[-1 - repeat * len(seconds) // 900]
                server.answer(report, options | {"estimate": "true", "to": end})

            bench.report.measure(name, Quantity(median_seconds(ask), "s"), LIMIT_SECONDS)
        _time_new_ranges(bench, server, store)
    outcome = store.run("top", "--estimate")
    name = "`profstore top --estimate` with no server"
    bench.report.measure(name, Quantity(outcome.seconds, "s"), 2 * LIMIT_SECONDS)


def _frame_shares(tree: Answer) -> Iterator[tuple[object, float]]:
    nodes, path = tree["nodes"], list[str]()
    for depth, frame, total in zip(nodes["depth"], nodes["frame"], nodes["total"], strict=True):
        path[depth:] = [tree["frames"][frame]["name"]]
        if frame != 1:  # "other" has what each side has pruned
            yield tuple(path), 100 * total / tree["total"]


def _function_shares(top: Answer) -> Iterator[tuple[object, float]]:
    for row in top["rows"]:
        yield (row["function"], "self"), row["self_percent"]
        yield (row["function"], "total"), row["total_percent"]


def _differences(
    server: Server, report: str, options: dict[str, object], shares: Shares
) -> tuple[list[float], float]:
    """With the margin. What either side leaves out is too small to be far off."""
    answers = [_ask(server, report, options | {"estimate": mode}) for mode in ("false", "true")]
    exact, estimate = (dict(shares(answer)) for answer in answers)
    both = exact.keys() & estimate.keys()
    return [abs(exact[key] - estimate[key]) for key in both], answers[1]["margin"]


def _compare(bench: Bench, store: Store) -> None:
    """Errors are largest just where estimates begin, at 2 M samples or so."""
    rng, seconds, one = random.Random(1), store.seconds, {"select": store.selector}
    selections: list[dict[str, object]] = []
    counts = store.samples_by_service
    for selection, count in [({}, sum(counts.values())), (one, counts[store.service])]:
        rate = count / len(seconds)
        for samples in (2_000_000, 2_500_000, 4_000_000, MOST_COMPARED):
            selections.append({**selection, **_some_range(rng, seconds, int(samples / rate))})
    top: dict[str, object] = {"limit": 1000, "sort": "total"}
    checks: list[tuple[str, str, dict[str, object], Shares, float]] = [
        ("frame", "tree", {"nodes": 4000}, _frame_shares, 0.02),
        ("function", "top", top, _function_shares, 0.1),
    ]
    filters: list[dict[str, object]] = [
        {"select": '{host.name="host-1"}'},
        {"select": '{thread.name="worker-1"}'},
        {"focus": "handleCreate"},
        {"ignore": "handleList"},
    ]
    with Server(store) as server:
        for name, report, options, shares, limit in checks:
            worst = max(
                max(_differences(server, report, selection | options, shares)[0])
                for selection in selections
            )
            bench.report.measure(f"the worst error of a {name}", Quantity(worst, "points"), limit)
        outside: list[bool] = []
        for narrowing in filters:
            largest = selections[3] | narrowing | top | {"limit": 100}
            errors, margin = _differences(server, "top", largest, _function_shares)
            outside += [error > margin for error in errors if margin]
    if outside:
        share = Quantity(100 * statistics.mean(outside), "%")
        bench.report.measure("the largest rows under filters that are outside the margin", share, 1)


def _measure(bench: Bench, name: str, store: Store) -> None:
    with Server(store) as server:
        day.await_idle(server)
    samples = sum(store.samples_by_service.values())
    bench.report.heading(f"Estimates on {name}: {samples:,} samples")
    bench.report.measure("disk a sample", Quantity(store.disk_bytes() / samples, "B"), 20)
    used = store.rows("SELECT total(bytes) FROM _summary_blocks")[0][0]
    bench.report.measure(
        "summaries' share of the disk", Quantity(100 * used / store.disk_bytes(), "%"), 5
    )
    _time(bench, store)
    _compare(bench, store)


def _old_history(bench: Bench) -> None:
    store, seconds = Store(bench.scratch()), bench.size.day_seconds
    end = (int(time.time()) - LONG_AGO) // 86400 * 86400
    with Server(store) as server:
        stream(server, [*day.FLEET, "--deploy-every", 21600, "--seconds", seconds, "--end", end])
        day.await_idle(server)
    before = store.disk_bytes()
    with Server(store, "--history", "365d", "--retention", "1s") as server:
        while _ask(server, "status", {})["profiles"]:
            time.sleep(1)
        day.await_idle(server)
        # Space that is collected this seldom comes back at once after a deletion.
        store.run("delete", "--to", 1)
        day.await_idle(server)
    share = Quantity(100 * store.disk_bytes() / before, "%")
    bench.report.measure(
        "history of 40 days ago, with its dictionary, of its samples' disk", share, 1
    )
    store.remove()


def _latency(bench: Bench) -> None:
    """The retention is so short that samples go to history meanwhile."""
    store, seconds, end = Store(bench.scratch()), bench.size.day_seconds // 40, int(time.time())
    first, live = (
        Workload.generate(
            bench.scratch() / "hosts.otlp", *day.FLEET, "--seconds", seconds, "--end", end - ago
        )
        for ago in (3 * 3600 + seconds, 3 * 3600)
    )
    live.encoded("gzip")
    with Server(store) as server:
        filled = first.send(server)
        day.await_idle(server)
    rate = filled.requests / filled.seconds / 2
    limits = ["--history", "365d", "--retention", f"{int(filled.seconds * 1600)}ms"]
    with Server(store, *limits) as server:
        with repeating(lambda _: server.answer("tree", {"estimate": "true"}), 1):
            sent = live.send(server, "--rate", rate, "--in-flight", 64)
        day.await_idle(server)
        if not _ask(server, "status", {})["history_bytes"]:
            raise Failure("nothing went to history")
    name = f"99% of acknowledgements at half the top rate ({rate:.0f}/s), with history and queries"
    bench.report.measure(name, Quantity(sent.p99_ms, "ms"), 100)
    store.remove()


def summaries(bench: Bench) -> None:
    """Time, error and disk of estimates and history on that day"""
    _measure(bench, "`day`", day.kept_store(bench))
    _latency(bench)
    _old_history(bench)


def billion(bench: Bench) -> None:
    """The same on ten times as much, as 10 days and as 50 hosts; only if named (45 GB)"""
    _measure(bench, "10 days", day.kept_store(bench, days=10))
    _measure(bench, "50 hosts", day.kept_store(bench, hosts=50))
