"""Everything else that a user runs, from one sample up. Nothing may grow faster than its data.

Figures are CPU time, the server's included where one is involved.
"""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from driver import recipes
from driver.bench import Bench
from driver.process import Argument, Failure
from driver.product import Server, Store
from driver.report import figure, milliseconds

# As one pprof or folded profile, the largest store is past the limit on a request.
IMPORT_LIMITS = ["--memory", "8GiB", "--max-request-size", "2047MiB"]

GROWTH_LIMIT = 15  # for ten times the data: sorting and colder caches cost a little more
RENDERED: dict[str, Argument] = {
    "query": "process_cpu:cpu:nanoseconds:cpu:nanoseconds{}",
    "from": "$FIRST",
    "until": "now",
}
FORMATS = ("otlp", "otlp-json", "pprof", "folded")


@dataclass
class Subject:
    """A store, and things in it to ask about."""

    bench: Bench
    store: Store

    def __post_init__(self) -> None:
        self.function = str(self.store.top("--limit", 1)[0]["function"])
        self.pattern = f"^{re.escape(self.function)}$"
        self.middle = self.store.seconds[len(self.store.seconds) // 2]
        self.files = self.bench.scratch()

    def exported(self, form: str) -> Path:
        return self.files / f"export.{form}"

    def fill_in(self, text: Argument) -> str:
        return (
            str(text)
            .replace("$SERVICE", self.store.selector)
            .replace("$FUNCTION", self.function)
            .replace("$PATTERN", self.pattern)
            .replace("$FIRST", str(self.store.seconds.start))
            .replace("$MIDDLE", str(self.middle))
        )


Job = Callable[[Subject], float]


def _command(*words: Argument) -> Job:
    return lambda subject: subject.store.run(*map(subject.fill_in, words)).cpu_seconds


def _export(form: str) -> Job:
    return lambda subject: _command("export", "--format", form, "-o", subject.exported(form))(
        subject
    )


def _import(form: str) -> Job:
    """Reads what the export of that format has just written."""

    def job(subject: Subject) -> float:
        store = Store(subject.bench.scratch())
        spent = store.run("import", *IMPORT_LIMITS, subject.exported(form)).cpu_seconds
        subject.exported(form).unlink()
        store.remove()
        return spent

    return job


def _on_a_copy(action: Callable[[Subject, Store], float]) -> Job:
    def job(subject: Subject) -> float:
        copy = subject.store.copy(subject.bench.scratch() / "copy")
        spent = action(subject, copy)
        copy.remove()
        return spent

    return job


def _backup(subject: Subject, copy: Store) -> float:
    return copy.run("backup", copy.folder / "backup.db").cpu_seconds


def _delete(*selection: str) -> Job:
    return _on_a_copy(
        lambda subject, copy: copy.run("delete", *map(subject.fill_in, selection)).cpu_seconds
    )


def _retention(_: Subject, copy: Store) -> float:
    """Until every profile has expired and the server has come to rest."""
    with Server(copy, "--retention", "1s") as server:
        deadline, spent = time.monotonic() + 600, 0.0
        while True:
            time.sleep(0.25)
            spent, earlier = server.cpu_seconds(), spent
            if spent - earlier < 0.002 and not copy.rows("SELECT 1 FROM profiles LIMIT 1"):
                return server.stop().cpu_seconds
            if time.monotonic() > deadline:
                raise Failure("retention did not finish")


def _start(subject: Subject) -> float:
    with Server(subject.store) as server:
        return server.stop().cpu_seconds


def _requests(*requests: tuple[str, dict[str, Argument]]) -> Job:
    """The first that a new server is asked."""

    def job(subject: Subject) -> float:
        with Server(subject.store) as server:
            began = server.cpu_seconds()
            for path, parameters in requests:
                server.get(path, {key: subject.fill_in(text) for key, text in parameters.items()})
            return server.cpu_seconds() - began

    return job


def _api(result: str, **parameters: Argument) -> Job:
    return _requests((f"/api/v1/{result}", parameters))


def _sql(query: str) -> Job:
    return _command("sql", "--format", "csv", query)


JOBS: dict[str, Job] = {
    "start and stop": _start,
    "`top`": _command("top"),
    "`top`, one service": _command("top", "--select", "$SERVICE"),
    "`top`, a sample attribute": _command("top", "--select", '{thread.name!="worker-1"}'),
    "`top`, a regex": _command("top", "--select", '{thread.name!~"worker-[12]"}'),
    "`top --focus`": _command("top", "--focus", "$PATTERN"),
    "`top --ignore --hide`": _command("top", "--ignore", "Cache", "--hide", "^runtime|^java/"),
    "`top --by` an attribute": _command("top", "--by", "thread.name"),
    "`list`": _command("list"),
    "`diff` of two periods": _command(
        "diff", "--base-to", "$MIDDLE", "--base-from", 0, "--from", "$MIDDLE"
    ),
    "`top --function`": _command("top", "--function", "$FUNCTION"),
    "SQL `top()`": _sql("SELECT count(*) FROM top()"),
    "SQL `call_tree()`": _sql("SELECT count(*) FROM call_tree() WHERE nodes = 8192"),
    "SQL `call_tree()`, every node": _sql("SELECT count(*) FROM call_tree()"),
    "SQL `timeline()`": _sql("SELECT count(*) FROM timeline()"),
    "SQL `diff()`": _sql("SELECT count(*) FROM diff(NULL, '$SERVICE')"),
    "SQL `folded()`": _sql("SELECT count(*) FROM folded()"),
    "Pyroscope: flame graph": _requests(("/pyroscope/render", RENDERED)),
    "top table": _api("top"),
    "diff": _api("diff", **{"base-select": "$SERVICE"}),
    "profiles": _api("profiles"),
    "folded rows, one service": _api("folded", select="$SERVICE"),
    **{f"export of {form}": _api("export", format=form, select="$SERVICE") for form in FORMATS},
    "call tree": _api("tree"),
    "call tree, inverted": _api("tree", inverted=""),
    "call tree by line": _api("tree", granularity="line"),
    "call tree, focused": _api("tree", focus="$PATTERN"),
    "call tree of a diff": _api("diff-tree", **{"base-select": "$SERVICE"}),
    "callers and callees": _api("callers", function="$FUNCTION"),
    "timeline by service": _api("timeline", by="service.name"),
    "timeline by a sample attribute": _api("timeline", by="thread.name"),
    "timeline of a function": _api("timeline", function="$FUNCTION"),
    "heat map": _api("heatmap"),
    "sample types": _api("types"),
    "attribute names": _api("attributes"),
    "attribute values": _api("values", key="thread.name"),
    "unsymbolized binaries": _api("unsymbolized"),
    **{
        f"`{verb}` {form}": job(form)
        for form in FORMATS
        for verb, job in (("export", _export), ("import", _import))
    },
    "`status`": _command("status"),
    "`check`": _command("check"),
    "`backup`": _on_a_copy(_backup),
    "`delete` a service": _delete("--select", "$SERVICE"),
    "`delete` the older half": _delete("--to", "$MIDDLE"),
    "retention of everything": _on_a_copy(_retention),
}


def _table(bench: Bench, title: str, seconds: int, chosen: dict[str, Job]) -> None:
    workloads = [
        bench.fleet("sdk", 10, "--senders", 1, "--events", 1),
        bench.fleet("hosts", seconds),
        bench.fleet("hosts", 10 * seconds),
    ]
    subjects = [Subject(bench, bench.store(workload)) for workload in workloads + bench.inputs]
    counts = [f"{subject.store.count_samples():,}" for subject in subjects]
    inputs = [f"`{workload.name}` ({counts[3 + n]})" for n, workload in enumerate(bench.inputs)]
    growth = f"growth, ≤ {GROWTH_LIMIT} ×"
    bench.report.table(title, "1 sample", *counts[1:3], growth, "", *inputs)
    for name, job in chosen.items():
        try:
            spent = [job(subject) for subject in subjects]
        except Failure as failure:
            bench.report.fail(name, failure)
            bench.report.row(name, "", "", "", "", "**failed**")
            continue
        ratio = spent[2] / spent[1]
        verdict = bench.report.verdict(ratio, GROWTH_LIMIT)
        cells = [milliseconds(seconds) for seconds in spent]
        bench.report.row(name, *cells[:3], f"{figure(ratio)} ×", verdict, *cells[3:])


def jobs(bench: Bench) -> None:
    """Each report through each interface, each format and each command, at three sizes"""
    _table(bench, "CPU time", bench.size.job_seconds, JOBS)


def cookbook(bench: Bench) -> None:
    """Each query of docs/cookbook.md through the plain views, at three sizes"""
    chosen = {name: _sql(query) for name, query in recipes.on_plain_views().items()}
    _table(bench, "Cookbook query, CPU time", bench.size.cookbook_seconds, chosen)
