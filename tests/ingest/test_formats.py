"""Files in and out: every framing of OTLP, its JSON, and folded stacks."""

import base64
import gzip
import json

import pytest
import zstandard

from support import corpus, otlp, otlp_json, product, wire
from support.generate import Generator
from support.model import NOON, SECOND, Profile, Sample, assert_same, cpu_profile

zstd = wire.COMPRESSORS["zstd"]


def load(db, data, *options, status=0):
    return db.run("import", *options, "-", stdin=data, status=status).stderr


def as_json(profiles, revision="1.10", **spelling):
    return json.dumps(otlp_json.to_plain(otlp.build(profiles, revision), **spelling)).encode()


def exported_json(db):
    lines = db.run("export", "--format", "otlp-json").data.splitlines()
    return [profile for line in lines for profile in otlp_json.to_profiles(json.loads(line))]


def folded(db):
    return dict(
        db.rows("SELECT folded, sum(value) FROM samples JOIN stacks USING (stack_id) GROUP BY 1")
    )


def indented(profile):
    return json.dumps(json.loads(as_json(profile)), indent=2).encode()


def test_every_framing_is_told_by_its_content(db, tmp_path):
    framings = [
        lambda a, b: otlp.encode([a, b]),
        lambda a, b: otlp.frame(a, b"", b),
        lambda a, b: otlp.frame(zstd(otlp.encode(a)), zstd(otlp.encode(b))),
        lambda a, b: otlp.frame(zstd(as_json(a)), zstd(as_json(b))),
        lambda a, b: as_json(a) + b"\n" + as_json(b),
        lambda a, b: as_json(a) + b'\n{"resourceSpans":[{}]}\n' + as_json(b) + b"\n",
        lambda a, b: b"\xef\xbb\xbf\r\n " + as_json(a) + b" \r\n\r\n\t" + as_json(b) + b"\r\n\r\n",
        lambda a, b: (indented(a) + indented(b)).replace(b"\n", b"\r\n"),
    ]
    wrappers = [
        bytes,
        gzip.compress,
        zstandard.compress,
        lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
        lambda data: zstd(data[:9]) + zstd(data[9:]),
    ]
    sent, files = [], []
    for framing in framings:
        for wrap in wrappers:
            # The name must not mislead the search for the end of a JSON object.
            pair = [cpu_profile({'main;}"{\\': 1}, f"s{len(sent) + i}") for i in (0, 1)]
            sent += pair
            files.append(tmp_path / f"{len(files)}.txt")
            files[-1].write_bytes(wrap(framing(*pair)))

    db.run("import", *files)

    assert_same(db.export(), sent)


def test_a_request_that_starts_like_json_is_protobuf(db):
    profiles = (cpu_profile(service="x" * size) for size in range(1, 120))
    profile = next(p for p in profiles if otlp.encode(p).startswith(b"\n{"))

    load(db, otlp.encode(profile))

    assert_same(db.export(), [profile])


def test_requests_larger_than_the_reader_buffers(db):
    sent = [
        Profile([Sample("a", [n])], payload=bytes([n]) * 200_000, payload_format="x")
        for n in (1, 2)
    ]

    load(db, gzip.compress(otlp.frame(sent[0])))
    load(db, zstd(as_json(sent[1])))

    assert_same(exported_json(db), sent)


SPELLINGS = {
    "canonical": {},
    "snake_case and numbers": {"rename": str, "wide": int},
    "base64 ids": {"ids": lambda data: base64.b64encode(data).decode()},
    "upper-case ids": {"ids": lambda data: data.hex().upper()},
    "1.8": {"rename": lambda name: otlp_json.NAMES_OF_1_8.get(name, otlp_json.camel(name))},
}


@pytest.mark.parametrize(("seed", "spelling"), enumerate(SPELLINGS))
def test_json_keeps_every_field_in_and_out(db, seed, spelling):
    sent = Generator(seed, valid_utf8=True).profiles(4)

    load(db, as_json(sent, **SPELLINGS[spelling]))

    assert_same(db.export(), sent)
    assert_same(exported_json(db), sent)


def test_json_of_1_8_has_comments_and_unknown_names_are_skipped(db):
    request = json.loads(as_json(cpu_profile(), **SPELLINGS["1.8"]))
    strings = request["dictionary"]["stringTable"]
    profile = request["resourceProfiles"][0]["scopeProfiles"][0]["profiles"][0]
    profile |= {"commentStrindices": [len(strings)], "profileId": None, "period": 1e7}
    profile["novel"] = {"sample": [{"values": "x"}], "timeNanos": [[]]}
    strings.append("hello")

    load(db, json.dumps(request).encode())

    assert_same(db.export(), [cpu_profile(attributes={"pprof.profile.comment": ["hello"]})])


def test_json_values_nest_to_the_limit_and_no_further(db):
    def request(depth):
        value = '{"kvlistValue":{"values":[{"key":"k","value":' * depth + '{"intValue":"1"}'
        value += "}]}}" * depth
        return as_json(cpu_profile()).replace(b'{"stringValue": "api"}', value.encode())

    load(db, request(32))

    (line,) = db.run("export", "--format", "otlp-json").data.splitlines()
    resource = json.loads(line)["resourceProfiles"][0]["resource"]
    assert resource == json.loads(request(32))["resourceProfiles"][0]["resource"]
    for depth in 33, 100_000:
        assert "32 levels" in load(db, request(depth), status=1)


def in_profile(members):
    return json.dumps({"resourceProfiles": [{"scopeProfiles": [{"profiles": [members]}]}]}).encode()


BAD_FILES = {
    "samples.values must be a 64-bit integer": in_profile({"samples": [{"values": [str(2**63)]}]}),
    "samples.values must be an array": in_profile({"samples": [{"values": 1}]}),
    "stackIndex must be a 32-bit integer": in_profile({"samples": [{"stackIndex": 1.5}]}),
    "timeUnixNano must be an unsigned": in_profile({"timeUnixNano": -1}),
    "profileId must be a string of hexadecimal": in_profile({"profileId": "xy" * 16}),
    "originalPayload must be a string in base64": in_profile({"originalPayload": "*"}),
    "1.7 or an older": in_profile({"sampleType": [{}], "sample": [{"locationsLength": 1}]}),
    "on line 3: invalid JSON at column 16": b'{}\n\n{"dictionary": ]}\n',
    "premature EOF": as_json(cpu_profile())[:-9],
    "JSON, but not OTLP": b'{"nodes": [], "samples": [1, 2]}',
    "UTF-16": "main;work 1\n".encode("utf-16"),
    "in no format that profstore reads": b"\x89PNG\r\n\x1a\n\0",
    "or it is cut short": otlp.encode(cpu_profile())[:-3],
    "compressed file is cut short": gzip.compress(otlp.encode(cpu_profile()))[:-3],
    "request 1: the file is cut short": otlp.frame(cpu_profile())[:-3],
    'line 1, "main;idle", is not a stack and a count': b"main;idle\n",
    '"1,234"': b"main;work 1,234\n",
    "line 1: the point in its count may part thousands": b"main;work 1.000\n",
    "line 2: the point in its count may part thousands": b"main 12\nmain;work 1.234\n",
    "two numbers": b"main;work 1 2\nmain;idle 3 4\n",
}


def test_a_bad_file_is_named_with_its_fault_and_the_others_are_stored(db, tmp_path):
    for number, data in enumerate([*BAD_FILES.values(), otlp.encode(cpu_profile())]):
        (tmp_path / str(number)).write_bytes(data)

    lines = db.run("import", *range(len(BAD_FILES) + 1), status=1, cwd=tmp_path).stderr.splitlines()

    for number, cause in enumerate(BAD_FILES):
        assert lines[number].startswith(f"{number}: ") and cause in lines[number]
    assert_same(db.export(), [cpu_profile()])


@pytest.mark.parametrize(
    "data",
    [
        b"main;work 1\n" * 10**5,
        b"x" * 10**6,
        bytes(10**6),
        b"{}" + b" " * 10**6,
        b'{"a":"' + b"x" * 10**6,
    ],
    ids=["folded", "one line", "empty requests", "space", "JSON"],
)
def test_a_file_that_inflates_past_the_limit(db, data):
    assert "64 KiB" in load(db, gzip.compress(data), "--max-request-size", "64KiB", status=1)


@pytest.mark.parametrize("data", [b"", b"\r\n \n", b"{}\n"])
def test_an_empty_file_stores_nothing_and_says_so(db, data):
    assert "empty" in load(db, data)

    assert db.count("profiles") == 0


CLEAN = "main;parse;read 12\nmain;operator new(unsigned long) 3\n{main};worker 7 1\nmain;日本語 0\n"
AS_SAVED = [
    CLEAN,
    CLEAN.rstrip(),
    CLEAN.replace("\n", "\r\n"),
    CLEAN.replace("\n", "\r"),
    "\ufeff" + CLEAN,
    "\n# taken on day 2\n\n" + CLEAN.replace("\n", "\n \n"),
    "  " + CLEAN.replace(";", " ; ").replace("\n", " \t\n "),
    CLEAN.replace(" 12", "\t12.0").replace(" 3", "    3"),
    "".join(sorted(CLEAN.splitlines(keepends=True), reverse=True)),
]


def test_folded_stacks_read_the_same_however_they_were_saved(db, tmp_path):
    for number, text in enumerate(AS_SAVED):
        (tmp_path / str(number)).write_bytes(text.encode())

    db.run("import", *range(len(AS_SAVED)), cwd=tmp_path)

    counts = (line.rsplit(" ", 1) for line in CLEAN.splitlines())
    assert folded(db) == {stack: int(count) * len(AS_SAVED) for stack, count in counts}


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"], ids=repr)
def test_folded_text_may_be_longer_than_a_request(db, ending):
    counts = {f"main;{'x' * 500};f{n}": n for n in range(600)} | {"y" * 70_000: 1}
    text = "".join(f"{stack} {count}{ending}" for stack, count in counts.items())

    load(db, text.encode(), "--max-request-size", "100KiB")

    assert folded(db) == counts


def test_lines_that_are_no_stacks_are_skipped_and_reported(db):
    text = b"Sampling, press Ctrl-C to stop.\n#note\nmain;a 3\n#<Class:A>;b 2\nmain;cut sh"

    said = load(db, text)

    assert folded(db) == {"main;a": 3, "#<Class:A>;b": 2}
    assert 'skipped 2 lines; the first is line 1, "Sampling, press Ctrl-C to stop."' in said


def test_a_log_with_a_few_numbers_is_no_profile(db):
    assert "line 1" in load(db, b"starting up\n" * 30 + b"listening on 8080\n", status=1)


@pytest.mark.parametrize(
    ("options", "sample_type", "scale"),
    [
        ([], ("samples", "count"), 100),
        (["--period", "10ms"], ("cpu", "nanoseconds"), 10**7),
        (["--sample-type", "wall/ms"], ("wall", "nanoseconds"), 10**6),
        (["--sample-type", "alloc_space/KiB"], ("alloc_space", "bytes"), 1024),
    ],
)
def test_counts_with_decimals_keep_their_shares(db, options, sample_type, scale):
    said = load(db, b"a 1.5\nb 2.25\nc 3\nd 1e1\ne 4.\n", *options)

    counts = {"a": 1.5, "b": 2.25, "c": 3, "d": 10, "e": 4}
    assert folded(db) == {stack: count * scale for stack, count in counts.items()}
    assert db.rows("SELECT sample_type, sample_unit FROM profiles") == [sample_type]
    assert ("multiplied by 100" in said) == (not options)


def test_folded_stacks_survive_a_round_trip(db):
    text = "main 2\nmain;parse;read 12\nmain;work 3\n"

    load(db, text.encode())

    assert db.run("export", "--format", "folded").stdout == text


def test_options_give_folded_stacks_what_they_lack(db):
    options = ["--service", "build", "--attr", "host.name = a=b", "--time", "2026-01-01T12:00:00Z"]
    options += ["--duration", "10s", "--period", "100Hz"]

    assert "1 profile stored" in load(db, b"main;work 3\n", *options)
    assert "1 already there" in load(db, b"main;work 3\n", *options)

    resource = {"service.name": "build", "host.name": "a=b"}
    assert_same(db.export(), [Profile([Sample("main;work", [3])], resource)])
    assert db.rows("SELECT kind, total_ns FROM profiles") == [("cpu", 30_000_000)]


def test_folded_stacks_of_another_type(db):
    load(db, b"main;grow 4096\n", "--sample-type", "alloc_space/bytes")

    assert db.rows("SELECT kind, sample_unit, total FROM profiles") == [("alloc", "bytes", 4096)]


def test_options_replace_nothing_that_a_file_says(db):
    heap = {"sample_type": ("inuse_space", "bytes"), "period_type": ("space", "bytes"), "period": 0}
    bare = Profile([Sample("a", [1])], period_type=("", ""), period=0, time=0)
    options = ["--service", "other", "--time", NOON // SECOND + 60, "--period", "1ms"]

    load(db, otlp.encode([cpu_profile(), cpu_profile(**heap), bare]), *options)

    filled = Profile(bare.samples, {"service.name": "other"}, period=10**6, time=NOON + 60 * SECOND)
    assert_same(db.export(), [cpu_profile(), cpu_profile(**heap), filled])


@pytest.mark.parametrize("option", ["--attr=novalue", "--period=10", "--period=0Hz", "--time=soon"])
def test_a_wrong_option_stores_nothing(db, option):
    assert option.split("=")[0] in load(db, b"main 1\n", option, status=2)

    assert not db.path.exists()


def test_import_and_export_through_a_server(db, server):
    load(db, b"main;work 3\n", "--service", "api")

    assert server.get("/api/v1/export?format=folded").body == b"main;work 3\n"
    assert (
        product.run("export", "--server", server.url, "--format=folded").stdout == "main;work 3\n"
    )


@corpus.needs_corpus
@pytest.mark.parametrize("name", ["ebpf-host.v1.10", "ebpf-offcpu.v1.8"])
def test_real_json_means_the_same_as_its_protobuf_twin(db, name):
    twin = corpus.CORPUS / "otlp" / f"{name}.pb"

    db.run("import", twin.with_suffix(".json.gz"))

    assert_same(db.export(), otlp.decode(twin.read_bytes(), corpus.revision(twin)))


@corpus.needs_corpus
def test_what_a_real_file_exporter_wrote(db):
    folder = corpus.CORPUS / "file-exporter"
    inflate = zstandard.ZstdDecompressor().decompress
    requests = otlp.unframe((folder / "proto-zstd.bin").read_bytes())
    profiles = [p for data in requests for p in otlp.decode(inflate(data, 2**26))]

    db.run("import", folder / "proto-zstd.bin")
    again = db.run("import", folder / "lines.json.gz").stderr

    assert db.rows("SELECT count(*), sum(total) FROM profiles") == [
        (len(profiles), sum(profile.total for profile in profiles))
    ]
    assert f"0 profiles stored, {len(profiles)} already there" in again
