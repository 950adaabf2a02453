"""pprof in and out. tests/suites/pprof checks the same against Go's tools."""

import gzip
import json

import pytest

from support import corpus, pprof
from support.model import (
    NOON,
    SECOND,
    Line,
    Location,
    Mapping,
    Profile,
    Quantity,
    Sample,
    Scope,
    cpu_profile,
)


def load(db, message, *options, status=0):
    return db.run("import", *options, "-", stdin=message.SerializeToString(), status=status).stderr


def exported(db, *selection):
    return db.run("export", "--format", "pprof", *selection).data


@pytest.mark.parametrize("wrap", [bytes, gzip.compress], ids=["plain", "gzipped"])
def test_every_field_survives_a_round_trip(db, wrap):
    data = pprof.example().SerializeToString()

    db.run("import", "-", stdin=wrap(data))

    assert pprof.meaning(exported(db)) == pprof.meaning(data)


def test_it_survives_a_detour_through_otlp(db, tmp_path):
    load(db, pprof.example())
    other = type(db)(tmp_path / "other.db")

    other.run("import", "-", stdin=db.run("export", "--format", "otlp-json").data)

    assert pprof.meaning(exported(other)) == pprof.meaning(pprof.example().SerializeToString())


def test_fields_become_the_conventional_attributes(db):
    load(db, pprof.example(), "--service", "api")

    profiles = db.export()
    assert [profile.sample_type[0] for profile in profiles] == ["contentions", "delay", "apples"]
    delay = profiles[1]
    assert (delay.time, delay.duration, delay.period) == (NOON, 10 * SECOND, 1)
    assert delay.resource.attributes == {"service.name": "api"}
    assert delay.scope.attributes == {
        "pprof.scope.default_sample_type": "delay",
        "pprof.scope.sample_type_order": [0, 1, 2],
    }
    assert delay.attributes == {
        "pprof.profile.comment": ["second build", "naïve", "second build"],
        "pprof.profile.doc_url": "https://example.com/contention",
        "pprof.profile.drop_frames": "runtime\\..*",
        "pprof.profile.keep_frames": "runtime\\.main",
    }
    assert [sample.values for sample in delay.samples] == [[3000], [0], [10], [500]]

    bare, inlined, _ = delay.samples[0].stack
    assert bare.mapping.attributes["process.executable.build_id.gnu"] == "00ff00ff"
    assert [line.function for line in inlined.lines] == ["spin", "lock"]
    assert inlined.attributes == {"pprof.location.is_folded": True}
    flags = "functions", "filenames", "line_numbers", "inline_frames"
    assert inlined.mapping.attributes == {f"pprof.mapping.has_{flag}": True for flag in flags} | {
        "process.executable.build_id.go": "abc/def/ghi"
    }

    labelled = delay.samples[3]
    assert labelled.attributes == {
        "tag": ["z", "a"],
        "bytes": Quantity(4096, "bytes"),
        "retries": -2,
        "waited": Quantity(0, "seconds"),
        "trace_id": labelled.trace_id.hex(),
        "span_id": labelled.span_id.hex(),
    }


def test_one_type_can_be_exported(db):
    load(db, pprof.example())

    header, values = pprof.meaning(exported(db, "--type", "apples"))

    assert header["sample_type"] == ((("type", "apples"), ("unit", "bushels")),)
    assert "default_sample_type" not in header
    assert sorted(values.values()) == [-4, 1, 1]


def test_profiles_are_summed(db):
    db.load(
        cpu_profile({"main;a": 1, "main;b": 2}), cpu_profile({"main;a": 4}, time=NOON + 10 * SECOND)
    )

    header, values = pprof.meaning(exported(db))

    assert sorted(values.values()) == [2, 5]
    assert (header["time_nanos"], header["duration_nanos"]) == (NOON, 20 * SECOND)


def test_otlp_data_gets_what_pprof_expects(db):
    program = Mapping("/bin/app", 0x9000, attributes={"process.executable.build_id.htlhash": "ab"})
    library = Mapping("libc.so.6", 0x1000)
    stack = [Location([], 0x1100, library), Location([Line("main", "a.c", 7)], 0x9100, program)]
    attributes = {"cpu": 0, "thread.id": 12, "hot": True, "share": 0.5}
    comments = {"pprof.profile.comment.0": "as the Collector writes it"}
    db.load(Profile([Sample(stack, [], [NOON, NOON + 1], attributes)], attributes=comments))

    profile = pprof.Profile.FromString(gzip.decompress(exported(db)))

    strings = profile.string_table
    mappings = [
        (strings[m.filename], strings[m.build_id], m.has_functions, m.has_line_numbers)
        for m in profile.mapping
    ]
    assert mappings == [("/bin/app", "ab", True, True), ("libc.so.6", "", False, False)]
    (sample,) = profile.sample
    assert sample.value == [2]
    labels = {strings[label.key]: strings[label.str] or label.num for label in sample.label}
    assert labels == {"cpu": "0", "thread.id": 12, "hot": "true", "share": "0.5"}
    assert [strings[index] for index in profile.comment] == list(comments.values())


def test_columns_return_to_the_order_that_a_translator_noted(db):
    scope = Scope(attributes={"pprof.scope.sample_type_order": [2, 0, 1]})
    db.load([cpu_profile({"main": n}, scope=scope, sample_type=(f"t{n}", "x")) for n in (3, 1, 2)])

    header, values = pprof.meaning(exported(db))

    assert [dict(kind)["type"] for kind in header["sample_type"]] == ["t1", "t2", "t3"]
    assert {column: value for (_, _, column), value in values.items()} == {0: 1, 1: 2, 2: 3}


def test_reports_drop_frames_and_the_store_keeps_them(db):
    names = ["runtime.lock", "runtime.malloc", "work", "runtime.main"]
    ids = range(1, len(names) + 1)
    profile = pprof.example(
        function=[{"id": id, "name": name} for id, name in zip(ids, names, strict=True)],
        location=[{"id": id, "line": [{"function_id": id}]} for id in ids],
        sample=[{"location_id": ids, "value": [1, 50, 1]}],
    )
    load(db, profile)

    rows = json.loads(db.run("top", "--format", "json").data)

    assert {row["function"]: row["self"] for row in rows} == {"work": 50, "runtime.main": 0}
    assert db.column("SELECT folded FROM stacks WHERE leaf = ?", names[0]) == [
        ";".join(names[::-1])
    ]


FAULTS = {
    "sample[0]: location_id is 99": {"sample": [{"location_id": [99], "value": [1, 1, 1]}]},
    "sample[0]: it has 2 values for 3": {"sample": [{"value": [1, 1]}]},
    "sample[0]: label.key is -1": {"sample": [{"value": [1, 1, 1], "label": [{"key": -1}]}]},
    "location[0]: function_id is 99": {"location": [{"id": 1, "line": [{"function_id": 99}]}]},
    "function[1]: id 2 is used twice": {"function": [{"id": 2}, {"id": 2}]},
    "mapping[0]: id 0 is reserved": {"mapping": [{}]},
    "comment is 1000": {"comment": [1000]},
    "a value for each sample type": {"sample_type": []},
}


def test_a_faulty_file_is_refused_with_the_field_named(db, tmp_path):
    for number, changes in enumerate(FAULTS.values()):
        (tmp_path / str(number)).write_bytes(pprof.example(**changes).SerializeToString())

    lines = db.run("import", *range(len(FAULTS)), status=1, cwd=tmp_path).stderr.splitlines()

    assert [cause for cause, line in zip(FAULTS, lines, strict=False) if cause in line] == [*FAULTS]
    assert not db.path.exists()


def test_repeated_strings_count_toward_the_limit(db):
    bomb = pprof.example(comment=["x" * 2**20] * 100)

    assert "64 MiB" in load(db, bomb, status=1)


@corpus.needs_corpus
@pytest.mark.parametrize("path", sorted(corpus.CORPUS.glob("pprof/*")), ids=lambda path: path.name)
def test_real_profiles_survive_a_round_trip(db, path):
    db.run("import", path)

    header, values = pprof.meaning(exported(db))
    stated = header.pop("comment", ())
    assert all(comment.startswith("profstore.temporality=") for comment in stated)
    assert len(stated) == (4 if "heap" in path.name else 0)
    assert (header, values) == pprof.meaning(path.read_bytes())
