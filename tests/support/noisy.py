"""A program whose functions' costs vary from profile to profile, for judging a diff's gate."""

import random
from collections import Counter

from support.model import NOON, SECOND
from support.synthetic import TICK, Recording, poisson

PROFILES = 60
VARIATION = 0.3
ADDED = 0.05


def program(rng):
    """{stack: share} of 10 to 40 functions below a few callers, the largest with about a fifth."""
    weights = [1 / (rank + 2) for rank in range(rng.randrange(10, 41))]
    return {f"main;part{rng.randrange(4)};f{n}": w / sum(weights) for n, w in enumerate(weights)}


def record(recording, rng, labels, shares, shape):
    """`runs` of a benchmark last as long as they cost. A `canary` is a pod with 10 s windows."""
    time = NOON
    for _ in range(PROFILES):
        counts = {
            stack: poisson(rng, 1000 * share * max(rng.gauss(1, VARIATION), 0))
            for stack, share in shares.items()
        }
        duration = sum(counts.values()) * TICK if shape == "runs" else 10 * SECOND
        recording.add(labels, counts, time, duration)
        time += duration + (SECOND if shape == "runs" else 0)


def trials(seeds, shape):
    """Service SEED has the versions `base`, `same` and `worse`. Also gives what got worse."""
    recording, guilty = Recording(), {}
    for seed in seeds:
        rng = random.Random(f"{shape}{seed}")
        shares = program(rng)
        stack = rng.choice(list(shares))
        guilty[seed] = stack.rsplit(";", 1)[1]
        worse = shares | {stack: shares[stack] + ADDED}
        for version, costs in {"base": shares, "same": shares, "worse": worse}.items():
            record(recording, rng, {"service.name": str(seed), "v": version}, costs, shape)
    return recording, guilty


def count_outcomes(store, guilty):
    """How often a gate of 2 points fails with no change, catches the change, and names it."""
    outcomes = Counter(false=0, caught=0, named=0)
    for seed, function in guilty.items():
        same, worse = (
            store.ask(
                "diff",
                select=f"service_name={seed},v={version}",
                base_select=f"service_name={seed},v=base",
                fail_over=2,
                limit=1,
            )["failure"]
            for version in ("same", "worse")
        )
        outcomes.update(
            false=bool(same), caught=bool(worse), named=f" {function} grew" in (worse or "")
        )
    return outcomes
