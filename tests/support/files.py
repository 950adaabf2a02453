"""Small files of other profilers, for tests and as seeds for fuzzing."""

import json

PERF_SCRIPT = """\
# captured on    : Mon Jan  4 15:50:47 2027
tmux: server 100/100 [001]  1505.500000:   10000000 cpu-clock:ppp:
\tffffffff81d2aadd vfs_read+0x7d ([kernel.kallsyms])
\t           f79cd read+0xd (inlined)
\t            11c0 Map<int>::get(int) const+0x44 (/opt/my app/tmux (deleted))
\tffffffffffffffff [unknown] ([unknown])

worker 7 100/101 [000]  1506.000000:   20000000 cpu-clock:ppp:
\t            1173 [unknown] (/usr/lib/libz.so.1)
\t    7f92ec0f3217 JS:*hot /app/a.js:3:1+0x1a (/tmp/perf-100.map)
\t    7f92ec0f3218 [unknown] ([unknown])

cc1 200/200 [000]  1507.500000:          3 page-faults:
\t            11ca main+0x4e (/usr/bin/cc1)

"""


def call(name, line=0):
    return {"functionName": name, "url": "file:///app/a.js", "lineNumber": line}


CPU_PROFILE = {
    "nodes": [
        {"id": 1, "callFrame": call("(root)"), "children": [2, 4]},
        {"id": 2, "callFrame": call("", 4), "hitCount": 1, "children": [3]},
        {
            "id": 3,
            "callFrame": call("hot", 9),
            "hitCount": 3,
            "positionTicks": [{"line": 11, "ticks": 2}, {"line": 12, "ticks": 1}],
        },
        {"id": 4, "callFrame": call("(idle)"), "hitCount": 1},
    ],
    "startTime": 1_000_000,
    "endTime": 1_020_000,
    "samples": [3, 3, 3, 2, 4],
    "timeDeltas": [9000, 1000, 3000, -1000, 5000],
}

HEAP_PROFILE = {
    "head": {
        "callFrame": call("(root)"),
        "selfSize": 0,
        "children": [
            {
                "callFrame": call("a"),
                "selfSize": 8,
                "children": [{"callFrame": call("b"), "selfSize": 64}],
            }
        ],
    }
}

SAMPLED = {"type": "sampled", "name": "one", "unit": "seconds", "startValue": 0, "endValue": 1}
SAMPLED |= {"samples": [[0, 1], [0], [0, 1]], "weights": [0.25, 0.5, 0.25]}
EVENTED = {
    "type": "evented",
    "name": "two",
    "unit": "milliseconds",
    "startValue": 5,
    "endValue": 20,
}
EVENTED["events"] = [
    {"type": kind, "frame": frame, "at": at}
    for kind, frame, at in [("O", 0, 10), ("O", 1, 11.5), ("C", 1, 14)]
]


def speedscope(*profiles):
    frames = [{"name": "main", "file": "a.py", "line": 3}, {"name": "work"}]
    return json.dumps({"profiles": profiles, "shared": {"frames": frames}}).encode()
