"""A naive model of Go pods whose true CPU, allocations, waits and memory are known.

Pods start, overlap, restart, pause and stop. Each sends what Go does: CPU as both samples and
nanoseconds, and heap, mutex and block dumps that count from the start of the process.
"""

import random
from collections import Counter, namedtuple

from support.model import NOON, SECOND, Profile, Sample, Scope

HEAP_SCOPE = Scope(attributes={"pprof.scope.sample_type_order": [0, 1, 2, 3]})
LENGTH = 600  # seconds after NOON in which pods start
TICK = 10_000_000

# `amounts` are by stack. They hold until the second `until` if they are memory in use.
Fact = namedtuple("Fact", "type service pod second until amounts")


def samples_of(amounts, divisor=1):
    return [Sample(stack, [value // divisor]) for stack, value in amounts.items()]


def heap(resource, time, allocated, in_use, duration=0, **settings):
    """The four profiles of Go's heap profile, of objects of 100 bytes."""
    types = [
        ("alloc_objects", "count", allocated, 100),
        ("alloc_space", "bytes", allocated, 1),
        ("inuse_objects", "count", in_use, 100),
        ("inuse_space", "bytes", in_use, 1),
    ]
    settings |= {"period_type": ("space", "bytes"), "period": 524288, "duration": duration}
    return [
        Profile(
            samples_of(amounts, size), resource, HEAP_SCOPE, (name, unit), time=time, **settings
        )
        for name, unit, amounts, size in types
    ]


def locks(resource, time, delays, **settings):
    """The two profiles of Go's mutex or block profile, of waits of a microsecond."""
    usual = {"period_type": ("contentions", "count"), "period": 1, "time": time, "duration": 0}
    return [
        Profile(samples_of(delays, size), resource, sample_type=kind, **usual | settings)
        for kind, size in [(("contentions", "count"), 1000), (("delay", "nanoseconds"), 1)]
    ]


class Pods:
    """`profiles` are what the pods sent, and `facts` what really happened."""

    def __init__(self, seed, count=6):
        self.rng = random.Random(seed)
        self.profiles, self.facts = [], []
        for number in range(count):
            service, interval = [("api", 30), ("batch", 60)][number % 2]
            # The first pod of each service lives long enough to show its interval.
            ticks = self.rng.choice([1, 2, 5, 9] if number > 1 else [9, 12])
            self.run_pod(service, f"pod-{number}", interval, ticks)

    def amounts(self, unit, leaf=""):
        stacks = self.rng.sample(["main;a", "main;a;b", "main;c", "worker;b"], 2)
        return Counter({stack + leaf: unit * self.rng.randrange(1, 1000) for stack in stacks})

    def run_pod(self, service, pod, interval, ticks):
        rng, resource = self.rng, {"service.name": service, "k8s.pod.name": pod}
        has_mutex = rng.random() < 0.6
        second = rng.randrange(LENGTH)
        for tick in range(ticks):
            grown = {
                "alloc": self.amounts(100),
                "mutex": self.amounts(1000, ";sync.(*Mutex).Unlock") if has_mutex else Counter(),
                "block": self.amounts(1000, ";runtime.chanrecv1"),
            }
            if tick == 0 or rng.random() < 0.15:
                # Something falls at a restart: here, what only the last process did as it started.
                counters = {name: Counter() for name in grown}
                for amounts in grown.values():
                    if amounts:
                        amounts[f"start{tick};{next(iter(amounts))}"] = 1000
            for name, amounts in grown.items():
                counters[name] += amounts

            # A missed scrape leaves the last snapshot standing, but a pause ends a life.
            gap = rng.choice([1, 2, 6]) if ticks > 5 and tick in (2, 5) else 1
            until = second + interval * (2 if gap == 2 else 1)
            truth = grown | {"cpu": self.amounts(TICK), "inuse": self.amounts(100)}
            truth["lock"] = truth["mutex" if has_mutex else "block"]
            self.facts += [Fact(n, service, pod, second, until, a) for n, a in truth.items()]

            time, cpu = NOON + second * SECOND, truth["cpu"]
            comment = {"attributes": {"pprof.profile.comment": [f"dump {tick}"]}}
            self.profiles += [
                Profile(samples_of(cpu, TICK), resource, time=time),
                Profile(samples_of(cpu), resource, sample_type=("cpu", "nanoseconds"), time=time),
                *heap(resource, time, counters["alloc"], truth["inuse"], **comment),
                *locks(resource, time + 1, counters["mutex"]),
                *locks(resource, time + 2, counters["block"]),
            ]
            second += interval * gap

    def requests(self):
        """All the profiles, shuffled into requests. Some come twice."""
        groups = [[] for _ in range(12)]
        for profile in self.profiles:
            for group in self.rng.sample(groups, self.rng.choice([1, 1, 1, 2])):
                group.append(profile)
        for group in groups:
            self.rng.shuffle(group)
        return groups

    def random_range(self):
        """(start, end) in seconds after NOON."""
        start = self.rng.randrange(-30, LENGTH + 300)
        return start, start + self.rng.choice([7, 45, 200, 700])

    def truth(self, type, start=-1, end=5 * LENGTH, key=lambda fact, stack: stack, service=None):
        """{key: value} of the seconds from `start` to `end`. Memory is a mean, second by second."""
        facts = [f for f in self.facts if f.type == type and service in (None, f.service)]
        totals, alive = Counter(), set()
        for fact in facts:
            last = fact.until if type == "inuse" else fact.second + 1
            for second in range(max(fact.second, start), min(last, end)):
                alive.add(second)
                for stack, value in fact.amounts.items():
                    totals[key(fact, stack)] += value
        return {k: total / len(alive) if type == "inuse" else total for k, total in totals.items()}
