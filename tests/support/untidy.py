"""A fleet with what real ones bring: short-lived processes, wrong clocks, request ids, long values,
and keys that move between levels and spellings. Also the right answers about it."""

import re
from collections import Counter
from dataclasses import dataclass

from support import answers
from support.model import NOON, SECOND, Profile, Sample, Scope
from support.product import wait_until

MINUTE, HOUR = 60 * SECOND, 3600 * SECOND
YEAR = 365 * 24 * HOUR
LONG = "x" * 200

KEYS = ["service_name", "process.pid", "thread.name", "k8s_pod_name", "process_name", "request.id"]
SELECTORS = [
    [("service.name", "=", "tiny")],
    [("service_name", "=~", "s[12]|api")],
    [("service_name", "!~", "s.*")],
    [("service.name", "!=", "api"), ("host.name", "=", "h2")],
    [("process.pid", "=", "77")],
    [("process_pid", "=~", "1.")],
    [("k8s.pod.name", "=", "pod5")],
    [("k8s_pod_name", "=", "other5")],
    [("k8s_pod_name", "!~", "pod.*")],
    [("k8s.pod.name", "!~", "pod.*")],
    [("k8s.pod.name", "=", "")],
    [("k8s.pod.name", "!=", "")],
    [("command", "=", LONG + "1")],
    [("command", "!=", LONG + "1")],
    [("command", "=~", "x+2")],
    [("command", "!~", "x+2")],
    [("tier", "=", "inner")],
    [("tier", "!=", "outer")],
    [("process_name", "=", "bin1")],
    [("process_name", "!~", "bin.*")],
    [("process_name", "=", "w1")],
    [("thread.name", "=", "w1")],
    [("request.id", "=", "r1500")],
    [("request_id", "!=", "r1500"), ("service.name", "=", "api")],
    [("request.id", "=~", "r.*77")],
    [("request.id", "=", "shadowed")],
]


def process(rng, pid):
    resource = {"service.name": f"s{pid % 5}", "host.name": f"h{pid % 3}", "process.pid": pid}
    optional = {
        "k8s.pod.name": f"pod{pid % 40}",
        "k8s-pod-name": f"other{pid % 40}",
        "command": LONG + str(pid % 3),
        "process.executable.name": f"bin{pid % 4}",
        "tier": "outer",
    }
    return resource | {key: value for key, value in optional.items() if rng.random() < 0.5}


def fleet(rng, count=4500):
    """Two hours of CPU profiles in order of arrival, ten to a window."""
    profiles, requests = [], 0
    for n in range(count):
        time = NOON + n // 10 * 20 * HOUR // count + 3 * SECOND
        times = [time + rng.randrange(10 * SECOND) for _ in range(2)]
        thread = {"thread.name": f"w{rng.randrange(3)}"}
        profile = Profile([Sample("main;work", [rng.randrange(1, 9)])], time=time)
        if n % 10 == 0:
            profile.resource.attributes = {"service.name": "api", "host.name": "h2"}
            ids = [{"request.id": f"r{requests + i}"} for i in range(5)]
            requests += len(ids)
            twice = [*ids[0].items(), ("request_id", "hidden")] if n % 70 == 0 else ids[0]
            profile.samples = [Sample("main;serve", [2], [], thread | own) for own in ids]
            profile.samples.append(Sample("main;log", [1], [], twice))
        elif n % 10 < 4:
            profile.resource.attributes = {"service.name": f"steady{n % 10}"}
            profile.samples = [Sample(f"main;f{i}", [1, i], times, thread) for i in range(12)]
        elif n % 900 == 4:
            profile.resource.attributes = {"service.name": "tiny"}
        elif n % 50 == 5:
            profile.resource.attributes = {"service.name": "ahead"}
            profile.time += YEAR
        elif n % 50 == 6:
            profile.resource.attributes = {"service.name": "stray"}
            profile.samples = [Sample("main", [3, 4], [time, time - YEAR], thread)]
            profile.duration += 1
        else:
            profile.resource.attributes = process(rng, n // 3)
            if n % 7 == 0:
                profile.scope = Scope(attributes={"tier": "middle"})
            if n % 11 == 0:
                profile.samples[0].attributes = {"tier": "inner"} | thread
        profiles.append(profile)
    return profiles


def requests(profiles, size=500):
    return [profiles[at : at + size] for at in range(0, len(profiles), size)]


def await_indexes(db):
    """Until upkeep has only the open epoch left."""
    wait_until(lambda: db.count("_index_tasks") <= 1, "the indexes")


@dataclass
class Event:
    keys: set
    labels: dict  # also under their other spellings, and with the derived names
    time: int
    value: int


def labels_of(profile, sample):
    levels = [profile.resource.attributes, profile.scope.attributes, dict(sample.attributes)]
    sent = {key: str(value) for level in levels for key, value in level.items()}
    spelled = {
        re.sub(r"\W", "_", key): sent[key]
        for level in levels
        for key in sorted(level, reverse=True)
    }
    labels = spelled | sent
    labels["service_name"] = sent["service.name"]
    labels["process_name"] = sent.get("process.executable.name", sent.get("thread.name", ""))
    return {*sent, "service_name"}, labels


def events(profiles):
    found, known = [], {}
    for profile in profiles:
        for sample in profile.samples:
            levels = profile.resource.attributes, profile.scope.attributes, sample.attributes
            if (name := repr(levels)) not in known:
                known[name] = labels_of(profile, sample)
            times = sample.timestamps or [profile.time]
            for time, value in zip(times, sample.values, strict=True):
                if value:
                    found.append(Event(*known[name], time, value * profile.period))
    return found


def seconds(time):
    return f"{time // SECOND}.{time % SECOND:09}"


def select(all_events, matchers):
    distinct = {id(event.labels): event.labels for event in all_events}
    passing = {at for at, own in distinct.items() if all(answers.holds(m, own) for m in matchers)}
    return [event for event in all_events if id(event.labels) in passing]


def sums(selected, key):
    groups = Counter()
    for event in selected:
        groups[event.labels.get(key, "")] += event.value
    return groups


def check(store, all_events, matchers, key, start=None, to=None):
    """Compares sums by `key`, by function and over time, and the key's values."""
    options = {"select": answers.selector(matchers), "type": "cpu"}
    if start is not None:
        options |= {"start": seconds(start), "to": seconds(to)}
        all_events = [event for event in all_events if start <= event.time < to]
    selected = select(all_events, matchers)
    groups = sums(selected, key)

    found = {value or "": total for value, total in store.groups(key, **options).items()}
    assert found == groups, options
    assert store.ask("top", **options)["total"] == groups.total(), options
    values = store.ask("values", key=key, limit=0, **options)["rows"]
    assert [row["value"] for row in values] == sorted(groups.keys() - {""}), options
    if start is None:
        return
    for step in (30 * SECOND, MINUTE, HOUR):
        buckets = Counter()
        for event in selected:
            buckets[event.time // step] += event.value
        timeline = store.ask("timeline", step=f"{step // SECOND}s", **options)
        points = timeline["series"][0]["points"] if timeline["series"] else []
        first = start // step
        assert {first + i: value for i, value in enumerate(points) if value} == buckets, options
