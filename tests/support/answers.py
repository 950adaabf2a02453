"""Asks the query engine, and works out its answers naively, from plain values."""

import json
import re
from collections import Counter
from urllib.parse import urlencode


class Store:
    """Profiles in, answers out, through a running server and its API.

    The engine's tests take one as their `store` fixture. To run them on another source, import them
    into a module whose own `store` gives one of these, with `settle` waiting until all is visible.
    """

    def __init__(self, server, settle=lambda: None):
        self.server = server
        self.settle = settle

    def load(self, *requests):
        for request in requests:
            reply = self.server.export(request)
            assert (reply.code, reply.rejected) == ("OK", 0), reply
        self.settle()
        return self

    def get(self, report, **options):
        """Options have underscores for hyphens, `start` for `from`, and lists for repeats."""
        named = {"from" if name == "start" else name: value for name, value in options.items()}
        return self.server.get(f"/api/v1/{report}?{urlencode(named, doseq=True)}")

    def ask(self, report, **options):
        response = self.get(report, **options)
        assert response.status == 200, response.body
        return response.json()

    def refusal(self, report, **options):
        response = self.get(report, **options)
        assert 400 <= response.status < 500, response.body
        return response.json()["error"]

    def top(self, **options):
        """{function: (self, total)}"""
        rows = self.ask("top", limit=0, **options)["rows"]
        return {row["function"]: (row["self"], row["total"]) for row in rows}

    def groups(self, key, **options):
        return {
            row[key]: row["total"] for row in self.ask("top", by=key, limit=0, **options)["rows"]
        }

    def notes(self, report="top", **options):
        return "\n".join(self.ask(report, **options)["notes"])

    def folded(self, **options):
        return {row["folded"]: row["value"] for row in self.ask("folded", **options)["rows"]}


def paths(tree, prefix=""):
    """{path: (self, total)} of a tree from the API, after checking that it adds up."""
    nodes, found, path = tree["nodes"], {}, []
    below = Counter()
    columns = (nodes[name] for name in ("depth", "frame", f"{prefix}self", f"{prefix}total"))
    for depth, frame, own, total in zip(*columns, strict=True):
        path[depth:] = [tree["frames"][frame]["name"]]
        assert tuple(path[1:]) not in found
        found[tuple(path[1:])] = (own, total)
        if depth:
            below[tuple(path[1:-1])] += total
    assert all(total == own + below[path] for path, (own, total) in found.items())
    return found


def frames_of(sample):
    """(function, file, binary) of each frame, from the root."""
    return [
        (line.function, line.file, location.mapping.filename)
        if line
        else (f"{location.mapping.filename}+{location.address:#x}", "", location.mapping.filename)
        for location in reversed(sample.stack)
        for line in reversed(location.lines or [None])
    ]


def matches(pattern, frame):
    return any(part and re.search(pattern, part) for part in frame)


def holds(matcher, labels):
    key, operator, wanted = matcher
    value = str(labels.get(key, ""))
    found = re.fullmatch(wanted, value) if "~" in operator else value == wanted
    return bool(found) != operator.startswith("!")


def selector(matchers):
    return "{" + ", ".join(key + op + json.dumps(value) for key, op, value in matchers) + "}"


def events(profiles, matchers=(), start=None, to=None, trace=None, **filters):
    """(names from the root, labels, time, nanoseconds) of each selected event of CPU profiles."""
    for profile in profiles:
        weight = profile.period if profile.sample_type[1] == "count" else 1
        for sample in profile.samples:
            labels = profile.resource.attributes | profile.scope.attributes
            labels = labels | profile.attributes | sample.attributes
            labels.pop("profstore.original", None)  # what an export adds to an excerpt
            frames = frames_of(sample)
            found = {name: any(matches(filters[name], f) for f in frames) for name in filters}
            shown = [
                f[0] for f in frames if "hide" not in filters or not matches(filters["hide"], f)
            ]
            if (
                not all(holds(matcher, labels) for matcher in matchers)
                or (trace and sample.trace_id.hex() != trace)
                or not found.get("focus", True)
                or found.get("ignore")
                or (frames and not shown)
            ):
                continue
            times = sample.timestamps or [profile.time] * len(sample.values)
            for time, value in zip(times, sample.values or [1] * len(times), strict=True):
                if (start is None or time >= start) and (to is None or time < to):
                    yield tuple(shown), labels, time, value * weight


def top_of(selected):
    own, total = Counter(), Counter()
    for names, _, _, value in selected:
        for name in set(names):
            total[name] += value
        if names:
            own[names[-1]] += value
    return {name: (own[name], total[name]) for name in total if own[name] or total[name]}


def tree_of(selected, inverted=False):
    own, total = Counter(), Counter({(): 0})
    for names, _, _, value in selected:
        path = names[::-1] if inverted else names
        own[path] += value
        for depth in range(len(path) + 1):
            total[path[:depth]] += value
    return {path: (own[path], total[path]) for path in total if total[path] or not path}
