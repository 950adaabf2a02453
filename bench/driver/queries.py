"""The everyday questions, beside ClickHouse. Times are from asking to the last byte."""

from collections.abc import Callable
from functools import partial

from driver import clickhouse as sql
from driver import recipes
from driver.bench import Bench
from driver.process import REPEATS, Failure, median_seconds, seconds_of
from driver.product import Server, Store
from driver.report import Quantity, microseconds, milliseconds
from driver.workload import Workload

STEP_SECONDS = 15
# Recipes of the cookbook, and the microseconds that each may take for a sample.
PLAIN_SQL = {
    "Top functions by self time": 2,
    "Top functions by total time": 10,
    "Callers of a function": 10,
    "Folded stacks": 10,
}

Ask = Callable[[int], object]


def _time(ask: Ask) -> Quantity:
    return milliseconds(median_seconds(ask))


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _expect_same_total(store: Store, clickhouse: sql.ClickHouse, condition: str) -> None:
    """Both must be answering about the same data, or the race means nothing."""
    query = "SELECT sum(total) FROM profiles WHERE service_name = ?"
    ours, theirs = store.rows(query, store.service)[0][0], clickhouse.total(condition)
    if ours != theirs:
        raise Failure(f"{store.service} totals {ours} in profstore and {theirs} in ClickHouse")


def _reports(bench: Bench, workload: Workload) -> None:
    store = bench.store(workload)
    first = store.seconds.start  # each repeat starts a second later, so no stored reply helps
    service = f"ServiceName = {quoted(store.service)}"

    with bench.clickhouse(workload) as (clickhouse, _):
        _expect_same_total(store, clickhouse, service)

        def peer(query: Callable[[str], str], condition: str = "1") -> Quantity:
            return _time(
                lambda n: clickhouse.answer(query(f"{condition} AND Timestamp >= {first + n}"))
            )

        top_one, top_all = peer(sql.top_query, service), peer(sql.top_query)
        stacks = peer(sql.stacks_query, service)
        timeline = peer(lambda condition: sql.timeline_query(condition, STEP_SECONDS))

    def cold(*arguments: str) -> Ask:
        return lambda n: store.answer(*arguments, "--from", first + n)

    def function(query: str, selector: str) -> Ask:
        return lambda n: store.answer(
            "sql", "--format", "csv", query.format(f"{quoted(selector)}, NULL, '{first + n}'")
        )

    def row(name: str, ask: Ask, theirs: Quantity, limit: float) -> None:
        bench.report.compare(name, _time(ask), "ClickHouse", theirs, limit)

    samples = store.count_samples(f"service_name = {quoted(store.service)}")
    bench.report.heading(f"Queries on `{workload.name}`; one service is {samples:,} samples")
    one = ["--select", store.selector]
    row(
        "cold top, one service", cold("top", "--format", "csv", "--limit", "50", *one), top_one, 0.3
    )
    row("cold top, all services", cold("top", "--format", "csv", "--limit", "50"), top_all, 0.2)
    row("cold folded stacks, one service", cold("export", "--format", "folded", *one), stacks, 0.5)
    top = "SELECT function, self, total FROM top({}) LIMIT 50"
    row("cold SQL `top()`, one service", function(top, store.selector), top_one, 0.5)
    row("cold SQL `top()`, all services", function(top, "{}"), top_all, 0.5)
    tree = "SELECT * FROM call_tree({})"
    row("cold SQL `call_tree()`, one service", function(tree, store.selector), stacks, 0.5)

    with Server(store) as server:

        def warm(report: str, **parameters: object) -> Ask:
            server.answer(report, parameters)
            return lambda n: server.answer(report, {**parameters, "from": first + n})

        select = store.selector
        row("warm top, one service", warm("top", select=select, limit=50), top_one, 0.05)
        row("warm top, all services", warm("top", limit=50), top_all, 0.05)
        row("warm flame graph, one service", warm("tree", select=select), stacks, 0.07)
        by_service = warm("timeline", by="service.name", step=f"{STEP_SECONDS}s")
        row("warm timeline by service", by_service, timeline, 0.1)

    for title, limit in PLAIN_SQL.items():
        query = recipes.on_plain_views(f"service_name = {quoted(store.service)}")[title]
        seconds = min(seconds_of(partial(store.rows, query)) for _ in range(2))
        bench.report.measure(
            f"plain views, a sample: {title.lower()}", microseconds(seconds / samples), limit
        )


def _look_ups(bench: Bench, workload: Workload) -> None:
    store = bench.store(workload)

    def some(column: str, view: str) -> list[str]:
        query = f"SELECT DISTINCT {column} FROM {view} WHERE {column} NOT NULL LIMIT 500"
        found = [value for (value,) in store.rows(query)]
        return [found[n * len(found) // REPEATS] for n in range(REPEATS)] if found else []

    def through_views(column: str, values: list[str]) -> None:
        query = f"SELECT sum(value) FROM samples WHERE {column} = ?"
        with store.connect() as views:
            took = _time(lambda n: views.execute(query, (values[n],)).fetchall())
        bench.report.measure(f"plain views: samples by `{column}`", took, 10)

    bench.report.heading(f"Look-ups on `{workload.name}`")
    through_views("profile_id", some("profile_id", "profiles"))
    if traces := some("trace_id", "samples"):
        through_views("trace_id", traces)
        with bench.clickhouse(workload) as (clickhouse, _):
            theirs = _time(
                lambda n: clickhouse.answer(sql.stacks_query(f"TraceId = '{traces[n]}'"))
            )
        with Server(store) as server:
            ours = _time(lambda n: server.answer("tree", {"trace": traces[n]}))
        bench.report.compare("warm flame graph, one trace", ours, "ClickHouse", theirs, 0.5)


def queries(bench: Bench) -> None:
    """Cold and warm reports on the first workload, and look-ups by id on the second"""
    _reports(bench, bench.workloads[0])
    _look_ups(bench, bench.workloads[:2][-1])
