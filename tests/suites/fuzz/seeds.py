"""Writes each fuzz target's first inputs into FOLDER/TARGET/. Usage: seeds.py FOLDER"""

import gzip
import json
import sys
from pathlib import Path

import lz4.frame
import snappy

from support import files as examples
from support import jfr, otlp, otlp_json, pprof, pyroscope, wire
from support.generate import Generator
from support.model import Profile, Sample, cpu_profile

FOLDED = [
    b"main;work 3\nmain;idle 1\n",
    b"\xef\xbb\xbf# note\r\n{main};operator new(unsigned long)\t12.0 \r\n\r\n 5\r\n",
    b"a;b 1 2\ra;c -3 4\r",
    b"a banner\n#note\na;b 1.5\na 2.250\nb 1e3\n",
]
PERF = [
    examples.PERF_SCRIPT.encode(),
    b"  dd 1 K 1.5: 7 task-clock:  1f f+0x1 (/a)\n  a.c:3\n  dd 1 1.6: PERF_RECORD_EXIT\n",
    b"a 1/2          5 cpu-clock:u:\n\t               1 f\n\n\n\t               2\n",
]
CONFIGS = [
    '\ufeff[server]\r\ndb = "my profiles.db" ; note\r\nmemory=1.5GiB\n# note\nretention: 14d\n',
    "open_send = yes\nallow-host = a\nallow-host = b\nmax-size = 20GB\nsend-token = secret\n",
    "--db\nx.db\n--memory=64MiB\n--open-send\n--service\napi\n--attr=a=b\n--\n-x",
]
TARGETS = [
    '[{"targets": ["a:1", "https://u:p@[::1]:2/x?y"], "labels": {"job": "b", "z": null}}]',
    "---\n- labels:\n    __scheme__: https\n  targets:\n    - a:1 # note\n",
    "api=http://a:6060/debug/pprof/",
]
UNITS = ["-12", "1e6", "0.25", "yes", "20GB", "1.5 GiB", "1h30m", "14 days", "250µs", "2026-01-01"]
UNITS += ["2026-01-01T12:00:00.123456789+02:00", "2026-02-28 23:59", "2262-04-11T23:47:16Z"]
SELECTIONS = [
    '{service.name="api", thread.name=~"http-.*", a!=\'b\\n\', "odd key"!~`x|y`}',
    'process_cpu:cpu:nanoseconds{a="\\u00e9\\x41\\101",}',
    "service.name=api",
    "-15m",
    "now",
    "now-1h30m",
    "1767268800.5",
    "2026-01-01 12:00",
    "0af7651916cd43dd8448eb211c80319c",
]


def requests():
    """Small ones, which mutate well, with every field among them."""
    nested = {"list": [1, {"deep": [b"x", None, 0.5, True]}]}
    yield [Profile([Sample("a;b", [1, 2], [3, 4], nested, b"t" * 16, b"s" * 8)], nested)]
    yield [cpu_profile(), cpu_profile(service="web", profile_id=b"i" * 16)]
    for seed in range(4):
        generator = Generator(seed)
        generator.word = lambda generator=generator: generator.rng.choice(generator.words)
        generator.locations = generator.some(generator.location, 2, 2)
        profile = generator.profile()
        yield [Profile(**vars(profile) | {"samples": profile.samples[:3]})]


def uploads(profile):
    """A line for each parameter and for the content type, then the body."""
    form, _ = pyroscope.form(
        profile=profile, sample_type_config=b'{"delay":{"display-name":"mutex"}}'
    )
    return [
        b"a.wall{k=v,span_id=00f067aa0ba902b7}\n\nnow-1h\nnow\n19\nsamples\na:b%3A:c::\n\na;b 1\n",
        b"a\ntree\n\n\n\nbytes\n\n\n\0\0\1\1a\2\2\1b\3\0\1c\4\0",
        b"{service_name=a}\n\n20260101\n\n\n\n\nmultipart/form-data; boundary=edge\n" + form,
    ]


def recordings():
    frames = jfr.stack("a/B$$Lambda/0x1.run", ("libc.read", 7, "Native"), (".é火", 0, "Kernel"))
    values = {"stackTrace": frames, "state": "STATE_RUNNABLE", "objectClass": "[[La/B;"}
    values |= {"contextId": 1, "samples": 9, "timeSpan": 3 * 10**6, "parkedClass": "[I"}
    jdk, other = jfr.Chunk().set(period="20 ms"), jfr.Chunk(async_profiler=True).set(event="wall")
    for chunk in (jdk, other):
        for kind, fields in jfr.FIELDS.items():
            if fields and fields[0][0] == "startTime" and kind != "ActiveSetting":
                chunk.add(kind, 1, **values)
    return [bytes(jdk), bytes(other), bytes(other) + bytes(jdk)]


def stable_gzip(data):
    return gzip.compress(data, mtime=0)


def seeds():
    messages = [
        otlp.build(profiles, revision, references=plain, packed=plain)
        for profiles in requests()
        for revision, plain in [("1.8", True), ("1.9", False), ("1.10", True)]
    ]
    binary = list(map(otlp.encode, messages))
    texts = [json.dumps(otlp_json.to_plain(message)).encode() for message in messages]
    texts.append(texts[0].replace(b'"samples":', b'"sample":').replace(b'"lines":', b'"line":'))
    profile = pprof.example().SerializeToString()
    compressors = [
        *(wire.COMPRESSORS | {"gzip": stable_gzip}).values(),
        snappy.compress,
        lz4.frame.compress,
    ]
    zstd = wire.COMPRESSORS["zstd"]
    files = [otlp.frame(*binary[:2]), otlp.frame(zstd(binary[0]), zstd(texts[3]))]
    files += [b"\n".join(texts[3:5]), binary[2], profile, FOLDED[1]]
    v8 = [json.dumps(one).encode() for one in (examples.CPU_PROFILE, examples.HEAP_PROFILE)]
    speedscope = examples.speedscope(examples.SAMPLED | {"unit": "none"}, examples.EVENTED)
    files += [*recordings(), *v8, PERF[0], speedscope]
    context = wire.field(1, b"\x08\1" + wire.field(2, wire.field(1, b"\x08\1\x10\1")))
    labels = context + wire.field(2, b"\x08\1" + wire.field(2, b"span_id"))
    return {
        "jfr": [labels + b"\0" + recording for recording in recordings()],
        "perf": PERF,
        "v8": v8,
        "speedscope": [speedscope],
        "otlp": binary,
        "json": texts,
        "pprof": [profile],
        "folded": FOLDED,
        "file": files + [pack(file) for file in files for pack in (stable_gzip, zstd)],
        "compression": [pack(data) for data in (binary[0], bytes(70000)) for pack in compressors],
        "pyroscope": uploads(profile),
        "targets": map(str.encode, TARGETS),
        "units": map(str.encode, UNITS),
        "config": map(str.encode, CONFIGS),
        "selection": map(str.encode, SELECTIONS),
    }


if __name__ == "__main__":
    for target, inputs in seeds().items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            (folder / f"seed-{number}").write_bytes(data)
