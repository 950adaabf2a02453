"""OTLP/HTTP, health checks and metrics."""

import gzip
import http.client
import json
import re
from contextlib import closing

import grpc
import lz4.frame
import pytest
import snappy
from google.protobuf.empty_pb2 import Empty

from support import otlp, otlp_json, wire
from support.generate import Generator
from support.model import NOON, Profile, Sample, assert_same, cpu_profile
from support.ports import OTLP_PATH, PROTOBUF, begin, metrics, post, receive
from support.product import PATIENCE, Reply, wait_until

JSON = {"Content-Type": "application/json"}
# By the names that the Collector gives them in Content-Encoding.
COMPRESSORS = wire.COMPRESSORS | {
    "zlib": wire.COMPRESSORS["deflate"],
    "snappy": snappy.compress,
    "x-snappy-framed": wire.COMPRESSORS["snappy"],
    "lz4": lz4.frame.compress,
    "identity": bytes,
}
INVALID_ARGUMENT, RESOURCE_EXHAUSTED = 3, 8


def as_json(profiles):
    return json.dumps(otlp_json.to_plain(otlp.build(profiles))).encode()


def status_of(response):
    """The fields of a google.rpc.Status, by number."""
    assert response.headers["Content-Type"] == "application/x-protobuf"
    status = Empty.FromString(response.body)
    return {field.field_number: field.data for field in status.UnknownFields()}


def test_each_compression_of_protobuf_and_json(server, db):
    sent = []
    for name, compress in COMPRESSORS.items():
        binary, text = Generator(name).profiles(2), [cpu_profile(service=name)]
        sent += binary + text

        response = post(server, compress(otlp.encode(binary)), {"Content-Encoding": name})
        assert (response.status, response.body) == (200, b""), name
        assert response.headers["Content-Type"] == "application/x-protobuf"

        headers = {"Content-Type": "Application/JSON; charset=utf-8", "Content-Encoding": name}
        response = post(server, compress(as_json(text)), headers)
        assert (response.status, response.json()) == (200, {}), name
        assert response.headers["Content-Type"] == "application/json"

    assert_same(db.export(), sent)


def test_a_retry_over_the_other_protocol_is_stored_once(server, db):
    server.store(cpu_profile())

    assert post(server, cpu_profile()).status == post(server, b"").status == 200

    assert db.count("profiles") == 1


@pytest.mark.threaded
def test_chunked_requests_on_one_connection(server, db):
    sent = [cpu_profile(payload_format="raw", payload=bytes([n]) * 200_000) for n in range(3)]
    with closing(http.client.HTTPConnection(server.http, timeout=PATIENCE)) as connection:
        for data in map(otlp.encode, sent):
            connection.request("POST", OTLP_PATH, iter([data[:7], data[7:]]), PROTOBUF)
            response = connection.getresponse()
            assert (response.status, response.read(), response.will_close) == (200, b"", False)

    assert_same(db.export(), sent)


def test_partial_success_in_both_encodings(server, db):
    sent = [cpu_profile(), Profile([Sample("no;values")])]

    reply = Reply.parse(post(server, sent).body)
    partial = post(server, as_json(sent), JSON).json()["partialSuccess"]

    assert reply.rejected == 1 and "values" in reply.message
    assert partial == {"rejectedProfiles": "1", "errorMessage": reply.message}
    assert_same(db.export(), sent[:1])


def test_refusals_have_the_specifications_statuses_and_bodies(server, db):
    good = otlp.encode(cpu_profile())
    for body, headers, status, cause in [
        (b"\xff\xff", {}, 400, b""),
        (good, {"Content-Encoding": "gzip"}, 400, b"gzip"),
        (good, {"otlp-profiles-development-version": "2"}, 400, b"version"),
        (good, {"Content-Encoding": "br"}, 415, b"br"),
        (good, {"Content-Type": "text/plain"}, 415, b"application/x-protobuf"),
    ]:
        response = post(server, body, headers)
        assert response.status == status and cause in status_of(response)[2], headers
        assert status != 400 or status_of(response)[1] == INVALID_ARGUMENT
        assert "Retry-After" not in response.headers

    response = post(server, b"{", JSON)
    assert (response.status, response.json()["code"]) == (400, INVALID_ARGUMENT)
    response = server.get(OTLP_PATH)
    assert (response.status, response.headers["Allow"]) == (405, "POST")
    response = server.request("POST", "/v1/traces", b"", PROTOBUF)
    assert response.status == 404 and OTLP_PATH.encode() in status_of(response)[2]
    assert server.get("/no/such/thing").status == 404
    assert db.count("profiles") == 0


def test_too_large_however_it_comes(serve):
    server = serve("--max-request-size", "1MiB")
    large = bytes(8 << 20)
    with begin(server, "POST", OTLP_PATH, PROTOBUF | {"Content-Length": 10**12}) as peer:
        responses = [receive(peer)]
    responses += [
        post(server, large),  # all of it is sent before the reply is read
        post(server, gzip.compress(large), {"Content-Encoding": "gzip"}),
        server.request("POST", OTLP_PATH, iter([large]), PROTOBUF),
    ]

    for response in responses:
        status = status_of(response)
        assert (response.status, status[1]) == (413, RESOURCE_EXHAUSTED)
        assert b"max-request-size" in status[2] and 3 not in status
    assert post(server, cpu_profile()).status == 200


def test_health_over_http(server):
    for path in "/healthz", "/readyz":
        assert (server.get(path).status, server.get(path).body) == (200, b"ok\n")
        assert server.request("HEAD", path).status == 200


@pytest.mark.threaded
def test_grpcs_health_service(server):
    serving, not_serving, unknown = (wire.field(1, status) for status in (1, 2, 3))
    check = server.channel.unary_unary("/grpc.health.v1.Health/Check")
    watch = server.connect().unary_stream("/grpc.health.v1.Health/Watch")

    assert check(b"") == check(wire.field(1, otlp.EXPORT.split("/")[1].encode())) == serving
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        check(wire.field(1, b"other"))
    assert next(watch(wire.field(1, b"other"), PATIENCE)) == unknown

    changes = watch(b"", PATIENCE)
    assert next(changes) == serving
    server.stop()
    assert next(changes) == not_serving


def test_other_signals_are_unimplemented(server):
    path = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"

    reply, _ = wire.call(server.grpc, b"", path=path)

    assert reply.code == "UNIMPLEMENTED" and "only profiles" in reply.message


def test_metrics_count_what_happened(server, db):
    server.store([cpu_profile(), cpu_profile(time=NOON + 1)], cpu_profile())
    post(server, otlp.encode([cpu_profile(service="old"), Profile([Sample("no;values")])], "1.9"))
    post(server, b"\xff")
    post(server, b"", {"Content-Type": "text/plain"})

    expected = {
        'profstore_profiles_accepted_total{revision="1.10"}': 2,
        'profstore_profiles_duplicate_total{revision="1.10"}': 1,
        'profstore_profiles_accepted_total{revision="1.9"}': 1,
        'profstore_profiles_rejected_total{revision="1.9",reason="invalid"}': 1,
        'profstore_requests_total{transport="grpc",result="ok"}': 2,
        'profstore_requests_total{transport="http",result="ok"}': 1,
        'profstore_requests_total{transport="http",result="invalid"}': 1,
        'profstore_requests_total{transport="http",result="unsupported"}': 1,
        "profstore_acknowledgement_seconds_count": 3,
        "profstore_queue_requests": 0,
        "profstore_stored_profiles": 3,
        'profstore_memory_bytes{use="ingest"}': 0,
    }
    found = metrics(server)
    assert {name: found[name] for name in expected} == expected
    wait_until(lambda: metrics(server)["profstore_file_bytes"] == db.path.stat().st_size)
    assert 0 < found["profstore_writer_cpu_seconds_total"] < found["process_cpu_seconds_total"]
    assert found["profstore_commit_seconds_count"] >= 2


def test_metrics_are_in_prometheuss_format_and_may_be_compressed(server):
    response = server.get("/metrics", {"Accept-Encoding": "br, gzip;q=0.5"})

    assert response.headers["Content-Encoding"] == "gzip"
    assert "Content-Encoding" not in server.get("/metrics", {"Accept-Encoding": "gzip;q=0"}).headers
    described = []
    for line in gzip.decompress(response.body).decode().splitlines():
        if found := re.fullmatch(r"# TYPE (\w+) (counter|gauge|summary|histogram)", line):
            assert found[1] not in described and (found[2] == "counter") == ("_total" in found[1])
            described.append(found[1])
        elif not line.startswith("# HELP "):
            labels = r'(\{\w+="[^"]*"(,\w+="[^"]*")*\})?'
            assert re.fullmatch(rf"{described[-1]}(_sum|_count|_bucket)?{labels} [-+.e\d]+", line)


def test_grpc_on_the_http_port(server, db):
    server.grpc = server.http
    large = cpu_profile(payload_format="raw", payload=bytes(3_000_000))

    server.store(large)

    assert server.channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"
    assert server.get("/healthz").status == 200
    assert_same(db.export(), [large])


def test_headers_state_what_a_sender_leaves_out(server, db):
    def profiles(time):
        return [cpu_profile(resource={}, time=time), cpu_profile(service="own", time=time)]

    headers = {"profstore-service": "checkout", "profstore-temporality": "snapshot"}
    assert server.export(profiles(NOON), metadata=list(headers.items())) == Reply()
    assert post(server, profiles(NOON + 1), {"Profstore-Service": "café".encode()}).status == 200

    assert db.rows("SELECT service_name, temporality FROM profiles ORDER BY time_unix_nano, 1") == [
        ("checkout", "snapshot"),
        ("own", "snapshot"),
        ("café", "delta"),
        ("own", "delta"),
    ]
    wrong = [("profstore-temporality", "sometimes")]
    assert "delta, snapshot or" in server.export(cpu_profile(), metadata=wrong).message
    assert post(server, cpu_profile(), dict(wrong)).status == 400
    twice = [("profstore-service", "a"), ("profstore-service", "b")]
    assert server.export(cpu_profile(), metadata=twice).code == "INVALID_ARGUMENT"
