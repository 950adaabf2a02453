"""Push and /ingest. tests/suites/pyroscope sends with the real SDKs."""

import gzip
import json

import pytest

from support import pprof
from support.model import NOON, SECOND
from support.product import Database, Server
from support.pyroscope import (
    CPU,
    NOON_MS,
    PUSH,
    basic,
    call,
    form,
    ingest,
    make_pprof,
    post,
    refusal,
    series,
    stacks_in_sql,
    stacks_of,
)
from support.wire import field

MS = 10**6
PPROF = make_pprof({"main;work": [30 * MS]})
API = {"__name__": "process_cpu", "service_name": "api"}
TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


@pytest.fixture(scope="module")
def refusing(tmp_path_factory):
    """A server for requests that must store nothing."""
    db = Database(tmp_path_factory.mktemp("refusing") / "profstore.db")
    with Server(db, "--max-request-size", "64KiB") as server:
        yield server
        assert db.count("profiles") == 0


def type_ids(server):
    return [one["ID"] for one in call(server, "ProfileTypes")["profileTypes"]]


def flame(server, type_id=CPU, selector="{}"):
    reply = call(server, "SelectMergeStacktraces", profileTypeID=type_id, labelSelector=selector)
    return stacks_of(reply["flamegraph"])


def test_push_makes_attributes_and_links_and_survives_a_kill(serve, db):
    labels = {"route": "/cart", "span_id": SPAN, "trace_id": TRACE}
    data = make_pprof({"main;work": [3, 30 * MS]}, "samples/count cpu/nanoseconds", labels=labels)
    uuid = "479ab446-96f6-452c-bba4-43a96346e1d1"
    pushed = series(API | {"region": "eu\0", "__delta__": "false"}, gzip.compress(data), ID=uuid)
    server = serve()
    assert call(server, PUSH, series=[pushed]) == {}
    server.kill()

    server = serve()
    call(server, PUSH, series=[pushed])  # a retry
    (row,) = db.dicts("SELECT * FROM samples WHERE kind = 'cpu'")
    assert json.loads(row["attributes"]) == {"route": "/cart"}
    assert (row["trace_id"], row["span_id"], row["value_ns"]) == (TRACE, SPAN, 30 * MS)
    assert row["profile_id"] == uuid.replace("-", "")
    assert db.export()[0].resource.attributes == {"service.name": "api", "region": "eu\0"}

    counts = "process_cpu:samples:count:cpu:nanoseconds"
    assert type_ids(server) == [CPU, counts]
    assert flame(server, CPU, '{route="/cart"}') == {"main;work": 30 * MS}
    assert flame(server, counts) == {"main;work": 3}


def test_push_in_gzipped_protobuf(server, db):
    labels = b"".join(field(1, field(1, k.encode()) + field(2, v.encode())) for k, v in API.items())
    body = gzip.compress(field(1, labels + field(2, field(1, PPROF))))
    headers = {"Content-Type": "application/proto", "Content-Encoding": "gzip"}
    response = server.request("POST", "/" + PUSH, body, headers)
    assert (response.status, response.body) == (200, b"")
    assert response.headers["Content-Type"] == "application/proto"
    assert stacks_in_sql(db, "service_name = 'api'") == {"main;work": 30 * MS}


def test_names_keep_equal_types_apart(server):
    def contention(count):
        return make_pprof({"lock": [count]}, "contentions/count", "contentions/count")

    call(server, PUSH, series=[series(API | {"__name__": "godeltaprof_mutex"}, contention(2))])
    config = b'{"contentions": {"units": "lock_samples", "display-name": "block_count"}}'
    body, headers = form(sample_type_config=config, profile=gzip.compress(contention(5)))
    assert ingest(server, body, headers, name="api").status == 200

    block, mutex = (f"{name}:contentions:count:contentions:count" for name in ("block", "mutex"))
    assert type_ids(server) == [block, mutex]
    assert (flame(server, block), flame(server, mutex)) == ({"lock": 5}, {"lock": 2})


def test_a_wall_profile_with_cpu_time_is_both(server):
    types = "samples/count wall/nanoseconds cpu/nanoseconds"
    data = make_pprof({"main": [2, 20 * MS, 5 * MS]}, types, "wall/nanoseconds")
    assert ingest(server, gzip.compress(data), name="api{}", format="pprof").status == 200
    wall = "wall:wall:nanoseconds:wall:nanoseconds"
    assert type_ids(server) == [CPU, "wall:samples:count:wall:nanoseconds", wall]
    assert flame(server, wall) == {"main": 20 * MS}
    in_pyroscope = "process_cpu:cpu:nanoseconds:wall:nanoseconds"
    assert flame(server) == flame(server, in_pyroscope) == {"main": 5 * MS}


def test_folded(server, db):
    name = f"my.shop.cpu{{ env = prod , url=/a?b=c,span_id={SPAN}}}"
    times = {"from": NOON // SECOND, "until": NOON_MS + 10_000}
    body = b"\xef\xbb\xbfmain;work 3\r\n\r\nmain 1\r\n"
    for _ in range(2):
        assert ingest(server, body, name=name, sampleRate=50, spyName="rb", **times).status == 200
    (profile,) = db.export()
    assert (profile.time, profile.duration) == (NOON, 10 * SECOND)
    attributes = {"service.name": "my.shop", "env": "prod", "url": "/a?b=c", "pyroscope_spy": "rb"}
    assert profile.resource.attributes == attributes
    assert stacks_in_sql(db, "span_id = ?", SPAN) == {"main;work": 60 * MS, "main": 20 * MS}
    assert type_ids(server) == [CPU]

    assert ingest(server, b"a;b\na;b\nc\n", name="v1.2", format="lines").status == 200
    assert flame(server, CPU, '{service_name="v1.2"}') == {"a;b": 20 * MS, "c": 10 * MS}
    assert ingest(server, b"grow 512", name="a.alloc_space{service_name=b}").status == 200
    selector = '{service_name="b",app_name="a"}'
    assert flame(server, "memory:alloc_space:bytes::", selector) == {"grow": 512}


@pytest.mark.parametrize("rate", [0, -1, "fast"])
def test_a_rate_that_is_none_means_100_a_second(server, rate):
    assert ingest(server, b"main 3", name="a{env=x}.itimer", sampleRate=rate).status == 200
    assert flame(server, CPU, '{service_name="a",env="x"}') == {"main": 30 * MS}


@pytest.mark.parametrize(
    ("upload", "format_name"),
    [
        ((b"\0\0\2" + b"\2ab\2\1" + b"\1c\3\0" + b"\2ad\5\0",), "tree"),
        (
            (
                b"\0\0\1" + b"\1a\0\2" + b"\1b\2\1" + b"\2;c\3\0" + b"\1d\5\0",
                {"Content-Type": "binary/octet-stream+trie"},
            ),
            "",
        ),
        ((gzip.compress(b"ab 2\nab;c 3\nad 5\n"),), "folded"),
    ],
)
def test_other_forms_of_folded_stacks(server, upload, format_name):
    units = {"units": "bytes", "aggregationType": "average"}

    assert ingest(server, *upload, name="a", format=format_name, **units).status == 200
    assert flame(server, "memory:inuse_space:bytes::", "{}") == {"ab": 2, "ab;c": 3, "ad": 5}


def test_a_pprof_whose_functions_have_no_ids(server):
    profile = type(pprof.example()).FromString(make_pprof({"main;work": [5]}))
    for function in profile.function:
        function.id = 0

    assert ingest(server, profile.SerializeToString(), name="a", format="pprof").status == 200
    assert flame(server, CPU, "{}") == {"main;work": 5}


def test_a_pprof_keeps_its_own_time_if_it_has_one(server, db):
    for sent in (0, NOON // 1000, NOON + SECOND):
        data = make_pprof({"main": [sent + 1]}, time_nanos=sent)
        assert ingest(server, data, name="api", format="pprof", **{"from": NOON}).status == 200
    assert [profile.time for profile in db.export()] == [NOON, NOON, NOON + SECOND]


def test_empty_uploads_succeed(refusing):
    assert ingest(refusing, b"", name="api").status == 200
    assert ingest(refusing, *form(profile=b""), name="api").status == 200
    assert call(refusing, PUSH) == call(refusing, PUSH, series=[series(API, b"")]) == {}


@pytest.mark.parametrize(
    ("upload", "parameters", "cause"),
    [
        ((b"FLR\0",), {"format": "jfr"}, "cut short"),
        (form(jfr=b"FLR\0", labels=b"\xff"), {}, "no LabelsSnapshot"),
        ((gzip.compress(b"FLR\0\0\2"),), {}, "format=jfr"),
        ((b"{}",), {"format": "speedscope"}, "shared.frames"),
        ((b"\0\0\2\1a\1\0",), {"format": "tree"}, "cut short"),
        ((b"",), {"format": "svg"}, "svg is not read"),
        ((PPROF[:-1],), {"format": "pprof"}, "invalid pprof"),
        ((gzip.compress(gzip.compress(PPROF)),), {"format": "pprof"}, "twice"),
        ((form(profile=PPROF)[0][:-12], form()[1]), {}, "closing boundary"),
        ((PPROF, {"Content-Type": "multipart/form-data"}), {}, "boundary"),
        (form(**{f"part{i}": b"" for i in range(17)}), {}, "16 parts"),
        (form(other=PPROF), {}, "no part named profile"),
        (form(profile=PPROF, prev_profile=PPROF), {}, "upgrade"),
        (form(profile=PPROF, sample_type_config=b"{"), {}, "sample_type_config"),
        ((b"main 1\nmain;work 1,5\n",), {}, "line 2"),
        ((b"main 1",), {"name": ""}, "name is needed"),
        ((b"main 1",), {"name": "api{a=b"}, "closing brace"),
        ((b"main 1",), {"name": "api{"}, "closing brace"),
        ((b"main 1",), {"name": "api{prod}"}, "'prod' in name is not key=value"),
        ((b"main 1",), {"units": "bytes"}, "app.alloc_space"),
        ((b"main 1",), {"from": "yesterday"}, "from"),
        ((b"main 1",), {"from": "now", "until": "now-1h"}, "not after until"),
    ],
)
def test_bad_uploads(refusing, upload, parameters, cause):
    status, _, message = refusal(ingest(refusing, *upload, **{"name": "api"} | parameters))
    assert status == 400
    assert cause in message


@pytest.mark.parametrize(
    ("second", "code", "cause"),
    [
        (series(API, PPROF, b"\xff"), "invalid_argument", "series[1]: samples[1]: invalid pprof"),
        (series({f"k{i}": "v" for i in range(300)}, PPROF), "invalid_argument", "256 labels"),
        (series({"k": "v" * 5000}, PPROF), "invalid_argument", "4096 bytes"),
        (
            series(API, *[gzip.compress(make_pprof({"f" * 40_000: [1]}))] * 2),
            "resource_exhausted",
            "once inflated",
        ),
        (series(API, bytes(100_000)), "resource_exhausted", "limit"),
    ],
)
def test_a_push_is_refused_whole(refusing, second, code, cause):
    status, found, message = refusal(post(refusing, PUSH, {"series": [series(API, PPROF), second]}))
    assert (status, found) == ({"invalid_argument": 400, "resource_exhausted": 429}[code], code)
    assert cause in message


def test_ingest_has_the_same_limit(refusing):
    assert ingest(refusing, gzip.compress(bytes(100_000)), name="api").status == 413


def test_tokens_are_basic_auth_passwords(serve, db):
    send, read = "s" * 32, "r" * 32
    tokens = {"PROFSTORE_SEND_TOKEN": send, "PROFSTORE_READ_TOKEN": read}
    server = serve("--allow-host", "profiles.example", env=tokens)
    proxied = {"Host": "profiles.example"}  # whose callers need tokens

    def answers(headers):
        responses = [
            ingest(server, b"main 1", proxied | headers, name="api"),
            post(server, PUSH, {"series": [series(API, PPROF)]}, proxied | headers),
            post(server, "ProfileTypes", {}, proxied | headers),
        ]
        return ["ok" if one.status == 200 else refusal(one)[1] for one in responses]

    assert answers({}) == answers(basic("guess")) == ["unauthenticated"] * 3
    assert answers(basic(read)) == ["permission_denied", "permission_denied", "ok"]
    assert db.count("profiles") == 0
    assert answers(basic(send)) == ["ok", "ok", "permission_denied"]
