"""How fast and how close estimates are, and what summaries and history take."""

import json
import random
import time
from collections.abc import Callable, Iterator
from typing import Any

from driver import day
from driver.bench import Bench
from driver.process import Argument, median_seconds, say, seconds_of
from driver.product import Server, Store
from driver.report import Quantity
from driver.workload import stream

LIMIT_SECONDS = 0.4
RANGES = 3
LONG_AGO = 40 * 86400

Answer = dict[str, Any]
Shares = Callable[[Answer], Iterator[tuple[object, float]]]


def _ask(server: Server, report: str, options: dict[str, object]) -> Answer:
    return dict(json.loads(server.get(f"/api/v1/{report}", options)))


def _settle(server: Server) -> None:
    """Merges and collection go on for a while after the last samples are summarized."""
    day.await_summaries(server)
    spent = -1.0
    while server.cpu_seconds() - spent > 0.05:
        spent = server.cpu_seconds()
        time.sleep(2)


def _time(bench: Bench, store: Store) -> None:
    seconds, one = store.seconds, {"select": store.selector}
    middle = seconds[len(seconds) // 2]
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
        ("diff of the two halves", "diff", {"from": middle, "base-from": seconds.start}),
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


def _compare(bench: Bench, store: Store) -> None:
    """Frames and functions that either side leaves out are too small to be far off."""
    rng, seconds = random.Random(1), store.seconds
    selections: list[dict[str, object]] = [{}, {"select": store.selector}]
    for _ in range(RANGES):
        start, end = sorted(rng.sample(seconds, 2))
        selections.append({"select": store.selector, "from": start, "to": end})
    checks: list[tuple[str, str, dict[str, object], Shares, float]] = [
        ("frame", "tree", {"nodes": 4000}, _frame_shares, 0.02),
        ("function", "top", {"limit": 1000, "sort": "total"}, _function_shares, 0.1),
    ]
    with Server(store) as server:
        for name, report, options, shares, limit in checks:
            worst = 0.0
            for selection in selections:
                exact, estimate = (
                    dict(shares(_ask(server, report, {**selection, **options, "estimate": mode})))
                    for mode in ("false", "true")
                )
                both = exact.keys() & estimate.keys()
                worst = max(worst, *(abs(exact[key] - estimate[key]) for key in both))
            bench.report.measure(f"the worst error of a {name}", Quantity(worst, "points"), limit)


def _measure(bench: Bench, name: str, store: Store) -> None:
    with Server(store) as server:
        _settle(server)
    bench.report.heading(f"Estimates on {name}: {store.count_samples():,} samples")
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
        _settle(server)
    before = store.disk_bytes()
    with Server(store, "--history", "365d", "--retention", "1s") as server:
        while _ask(server, "status", {})["profiles"]:
            time.sleep(1)
        _settle(server)
        # Space that is collected this seldom comes back at once after a deletion.
        store.run("delete", "--to", 1)
        _settle(server)
    share = Quantity(100 * store.disk_bytes() / before, "%")
    bench.report.measure(
        "history of 40 days ago, with its dictionary, of its samples' disk", share, 1
    )
    store.remove()


def summaries(bench: Bench) -> None:
    """Time, error and disk of estimates and history on that day"""
    _measure(bench, "`day`", day.kept_store(bench))
    _old_history(bench)


def billion(bench: Bench) -> None:
    """The same on ten times as much, as 50 hosts and as 10 days; only if named (45 GB)"""
    for name, hosts, days in [("50 hosts", 50, 1), ("10 days", 5, 10)]:
        seconds = bench.size.day_seconds * days
        folder = bench.kept / f"billion-{hosts}-{seconds}"
        if not folder.exists():
            say(f"Storing {seconds:,} s of {hosts} hosts")
            Store(folder.with_suffix(".partial")).remove()  # what an interrupted run left
            draft = Store(folder.with_suffix(".partial"))
            fleet: list[Argument] = ["--senders", hosts, "--services", 10, "--deploy-every", 21600]
            with Server(draft) as server:
                stream(server, [*fleet, "--seconds", seconds])
                _settle(server)
            draft.folder.rename(folder)
        _measure(bench, name, Store(folder))
