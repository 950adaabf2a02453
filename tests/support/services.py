"""Simulated services whose true costs are known, for judging findings.

A service has 10 pods on hosts of different speeds, and uses 10 cores on average, sampled at 20 Hz.
Its load swings by 3 times a day, and its mix of requests by 15% from profile to profile."""

import math
import random
from itertools import pairwise, product

from support.model import NOON, SECOND
from support.synthetic import ALLOC, INUSE, poisson

MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
CPU_AT_20_HZ = ("cpu", "nanoseconds", SECOND // 20)
PODS = 10
LIBRARY = ("runtime.mallocgc", "runtime.memmove", "encoding/json.Marshal")
BACKGROUND = "timers;tick"  # costs the same at any load


def program(rng):
    """{stack: share}: five handlers, each with a few layers, some of which call a library."""
    weights = {}
    for handler in range(5):
        for n in range(rng.randrange(6, 12)):
            stack = f"main;serve;h{handler};h{handler}.part{n % 3};h{handler}.f{n}"
            weights[stack] = rng.lognormvariate(0, 1)
            if rng.random() < 0.3:
                weights[f"{stack};{rng.choice(LIBRARY)}"] = rng.lognormvariate(-0.5, 1)
    total = sum(weights.values()) / 0.97
    return {stack: weight / total for stack, weight in weights.items()} | {BACKGROUND: 0.03}


def load_at(time, phase):
    return 1 + 0.5 * math.sin(2 * math.pi * time / DAY + phase)


def sample(rng, shares, load, speed, window):
    """One profile's counts."""
    ticks = window / CPU_AT_20_HZ[2] * speed
    mix = {f"h{n}": load * max(rng.gauss(1, 0.15), 0) for n in range(5)}
    return {
        stack: poisson(rng, ticks * share * mix.get(stack[11:13], 1))
        for stack, share in shares.items()
    }


def run(recording, rng, name, plan, *, before=2 * HOUR, after=30 * MINUTE, window=MINUTE):
    """`plan(pod, time)` gives the version and the shares, with the time counted from NOON."""
    phase, speeds = rng.uniform(0, 2 * math.pi), {}
    for time in range(-before, after, window):
        for pod in range(PODS):
            version, shares = plan(pod, time)
            speed = speeds.get((pod, version)) or rng.uniform(0.7, 1.3)
            speeds[pod, version] = speed
            labels = {"service.name": name, "service.version": version, "pod": f"{version}-{pod}"}
            counts = sample(rng, shares, load_at(time, phase), speed, window)
            recording.add(labels, counts, NOON + time, window, CPU_AT_20_HZ)


def rolling(old, new):
    """From NOON on, one pod is replaced each minute."""
    return lambda pod, time: ("2", new) if time >= pod * MINUTE else ("1", old)


def add_function(rng, shares, share):
    """Makes a function slower, or in one of three cases adds one. Gives its name and the shares."""
    stack = rng.choice([s for s in shares if s != BACKGROUND and not s.endswith(LIBRARY)])
    if rng.random() < 1 / 3:
        stack += ";added"
    return stack.rsplit(";", 1)[1], shares | {stack: shares.get(stack, 0) + share}


def record_deploy(recording, seed, share, **options):
    """Service SEED, in which a function adds `share` at a rolling deploy. Gives its name."""
    rng = random.Random(f"deploy{seed}{share}")
    old = program(rng)
    guilty, new = add_function(rng, old, share)
    run(recording, rng, str(seed), rolling(old, new), **options)
    return guilty


def record_heaps(recording, seed, rate):
    """A day of service SEED's heaps, which leak `rate` of their size an hour. Gives the function.

    Each heap has parts that are steady, follow the load, form a sawtooth and level off."""
    rng = random.Random(f"heap{seed}{rate}")
    size, phase = rng.uniform(400, 4000), rng.uniform(0, 2 * math.pi)  # in samples of 512 KiB
    tooth, filling = rng.uniform(0.3, 6) * HOUR, rng.uniform(0.2, 4) * HOUR
    guilty = rng.choice(["sessions", "sessions", "steady0"])
    restart = rng.choice([DAY, DAY, rng.uniform(8, 16) * HOUR])
    pace = 5 * MINUTE
    for pod in range(3):
        leaked, offset = 0, rng.uniform(0, tooth)
        for time in range(0, DAY, pace):
            version, age = ("1", time) if time < restart else ("2", time - restart)
            leaked = poisson(rng, rate * size * pace / HOUR) + (leaked if age >= pace else 0)
            means = {f"steady{n}": 0.1 * rng.gauss(1, 0.03) for n in range(4)} | {
                "requests": 0.2 * load_at(time, phase) * max(rng.gauss(1, 0.15), 0),
                "batch": 0.3 * ((age + offset) % tooth) / tooth,
                "cache": 0.25 * (1 - math.exp(-age / filling)),
            }
            counts = {f"main;{name}": round(size * mean) for name, mean in means.items()}
            counts[f"main;{guilty}"] = counts.get(f"main;{guilty}", 0) + leaked
            labels = {"service.name": str(seed), "service.version": version, "pod": str(pod)}
            recording.add(labels, counts, NOON - DAY + time, 0, INUSE)
    return guilty


def record_sampling_change(recording, seed, share):
    """Service SEED, whose profiler is set up anew within an hour of NOON.

    At NOON a function adds `share` in a deploy, which without that only half have. Gives its name.
    """
    rng = random.Random(f"sampling{seed}{share}")
    old = program(rng)
    guilty, new = add_function(rng, old, share)
    name, unit, usual = rng.choice([ALLOC, ALLOC, CPU_AT_20_HZ, ("delay", "nanoseconds", 10**7)])
    states_period, is_scaled, states_length = (rng.random() < 0.6 for _ in range(3))
    is_deployed, phase = share or rng.random() < 0.5, rng.uniform(0, 2 * math.pi)
    # How many times fewer samples it takes, and a profile's length and interval in minutes.
    others = [(4, 1, 1), (30, 1, 1), (200, 1, 1), (1, 1 / 6, 1), (1, 1, 8), (50, 10, 10)]
    settings = rng.sample([(1, 1, 1), rng.choice(others)], 2)
    times = pairwise([-2 * HOUR, rng.choice([0, 0, -HOUR, HOUR]), 2 * HOUR])
    for (coarser, length, pace), (start, end) in zip(settings, times, strict=True):
        value, window = usual * (coarser if is_scaled or states_period else 1), int(length * MINUTE)
        for time, pod in product(range(start, end, pace * MINUTE), "ab"):
            version, shares = ("2", new) if time >= 0 and is_deployed else ("1", old)
            counts = sample(rng, shares, load_at(time, phase), 1 / coarser, window)
            recording.add(
                {"service.name": str(seed), "service.version": version, "pod": pod},
                counts if states_period else {stack: n * value for stack, n in counts.items()},
                NOON + time,
                window if states_length else 0,
                (name, unit, value if states_period else 1),
            )
    return guilty
