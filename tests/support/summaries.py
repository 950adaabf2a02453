"""Waits for summaries and history, and compares estimates with exact answers."""

import random
import subprocess
import time
from dataclasses import dataclass

from support.answers import Store
from support.model import SECOND
from support.product import BINARY, wait_until

MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
AT_ONCE = ("--retention", "1ms")


def hours_ago(count):
    """The start of an hour."""
    return (time.time_ns() // HOUR - count) * HOUR


def status(server):
    return server.get("/api/v1/status").json()


def summarized(server):
    """The server as a Store, once it has caught up."""
    wait_until(lambda: status(server)["unsummarized_samples"] == 0, "the summaries")
    return Store(server)


def expired(server):
    """The same, once all of its samples are gone."""
    wait_until(lambda: status(server)["profiles"] == 0, "the samples to expire")
    return Store(server)


def generate(end, seconds=60, **flags):
    """The framed requests of busy hosts, up to the time `end`."""
    flags = {"senders": 2, "services": 3, "events": 50, "seconds": seconds} | flags
    command = [BINARY.with_name("profstore-bench"), "generate", "--end", str(end // SECOND)]
    for name, value in flags.items():
        command += ["--" + name.replace("_", "-"), str(value)]
    return subprocess.run(command, check=True, capture_output=True).stdout


@dataclass
class Tally:
    """Of the rows of many estimates."""

    rows: int = 0
    outside: int = 0  # of their margins
    estimates: int = 0
    exact_sum: int = 0  # of the totals that are estimates
    estimated_sum: int = 0

    def assert_sound(self):
        assert self.estimates >= 5 and self.outside <= 0.01 * self.rows, self
        assert abs(self.estimated_sum - self.exact_sum) <= 0.05 * self.exact_sum, self


def random_question(rng: random.Random, times):
    """Options for `top` on what `generate` makes, and whether its total must be exact."""
    matchers = [
        rng.choice(choices)
        for chance, choices in [
            (0.4, ['service_name="go-0"', 'service_name=~"java.*|node.*"']),
            (0.3, ['host.name="host-0"', 'host.name!="host-0"']),
        ]
        if rng.random() < chance
    ]
    options = {"sort": "total", "limit": 400}
    narrowing = rng.choice([None, None, "thread", "focus", "ignore", "by"])
    if narrowing == "thread":
        matchers.append(f'thread.name="worker-{rng.randrange(4)}"')
    elif narrowing == "by":
        options["by"] = rng.choice(["thread.name", "cpu.logical_number", "host.name"])
    elif narrowing:
        options[narrowing] = rng.choice(["^handleList$", "^handleGet$", "^handle(Search|Create)$"])
    is_exact = narrowing in (None, "by")
    if matchers:
        options["select"] = "{" + ",".join(matchers) + "}"
    if rng.random() < 0.7:
        options["start"], options["to"] = sorted(rng.sample(times, 2))
    return options, is_exact


def compare(tally, exact, estimate, is_exact):
    """Takes two answers of `top`. Only rows that either shows as 1% or more can break a margin."""
    assert exact["margin"] == 0 and not exact["history"]
    if is_exact:
        assert estimate["total"] == exact["total"]
    else:
        tally.exact_sum += exact["total"]
        tally.estimated_sum += estimate["total"]
    tally.estimates += estimate["margin"] > 0

    def shares(answer):
        return {
            next(iter(row.values())): 100 * row["total"] / answer["total"] for row in answer["rows"]
        }

    ours, theirs = shares(estimate), shares(exact)
    for name in ours.keys() | theirs.keys():
        pair = ours.get(name, 0), theirs.get(name, 0)
        if max(pair) >= 1:
            tally.rows += 1
            tally.outside += abs(pair[0] - pair[1]) > estimate["margin"] + 1e-9
