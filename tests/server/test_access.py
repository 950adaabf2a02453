"""Tokens, foreign web pages, TLS, and who can read the files."""

import base64
import http.client
import shutil
import ssl
from contextlib import closing

import grpc
import pytest

from support import otlp
from support.model import cpu_profile
from support.ports import OTLP_PATH, PROTOBUF, post, send_part_of_a_call
from support.product import OWN_CONNECTION, PATIENCE, Reply, run, wait_until

FREE_PORTS = ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
CHOSEN = {f"PROFSTORE_{name}_TOKEN": f"{name}-secret" for name in ("SEND", "READ", "ADMIN")}
DELETE = "/api/v1/delete?all&dry-run"


@pytest.fixture
def exposed(serve):
    """Starts servers that listen on every address. The tests reach them through loopback."""

    def start(*args, **options):
        server = serve("--grpc", "0.0.0.0:0", "--http", "0.0.0.0:0", *args, **options)
        server.grpc, server.http = (
            a.replace("0.0.0.0", "127.0.0.1") for a in (server.grpc, server.http)
        )
        return server

    return start


def tokens(db, *args, **options):
    rows = db.run("token", "--format", "json", *args, **options).json()
    return {row["access"]: row["token"] for row in rows}


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


def outcomes(server, token, more=None):
    """Of sending over gRPC and over HTTP, of reading, and of administering."""
    headers = bearer(token) | (more or {})
    metadata = [(name.lower(), value) for name, value in headers.items()]
    return (
        server.export(cpu_profile(), metadata=metadata).code,
        post(server, cpu_profile(), headers).status,
        server.get("/api/v1/status", headers).status,
        server.request("POST", DELETE, b"", headers).status,
    )


def test_beyond_loopback_each_class_needs_its_token(exposed, db):
    server = exposed()
    token = tokens(db)

    for stranger in None, "wrong", token["admin"][:-1], token["admin"] + "0":
        assert outcomes(server, stranger) == ("UNAUTHENTICATED", 401, 401, 401)
    assert outcomes(server, token["read"]) == ("PERMISSION_DENIED", 403, 200, 403)
    assert db.count("profiles") == 0
    assert outcomes(server, token["send"]) == ("OK", 200, 403, 403)
    assert outcomes(server, token["admin"]) == ("OK", 200, 200, 200)

    assert server.get("/metrics").status == 401
    assert server.get("/healthz").status == server.get("/readyz").status == 200
    assert server.channel.unary_unary("/grpc.health.v1.Health/Check")(b"")
    assert server.get("/private/tokens", bearer(token["admin"])).status == 404
    status = db.run("status").stdout
    server.stop()
    assert not any(secret in server.log + server.stdout + status for secret in token.values())


def test_the_log_and_a_refusal_name_the_command(exposed):
    server = exposed()
    assert "profstore token" in server.log

    response = server.get("/metrics")

    assert "profstore token" in response.json()["error"]
    assert response.headers["WWW-Authenticate"].startswith("Bearer")
    assert "profstore token" in server.export(cpu_profile()).message


def test_on_loopback_only_administering_needs_a_token(server, db):
    assert outcomes(server, None) == ("OK", 200, 200, 401)
    assert outcomes(server, tokens(db)["admin"]) == ("OK", 200, 200, 200)


def test_a_token_that_was_set_is_needed_on_loopback(serve, db, tmp_path):
    (tmp_path / "tokens.ini").write_text("send-token = from-a-file\n")
    with serve("--token-file", tmp_path / "tokens.ini") as server:
        assert outcomes(server, None) == ("UNAUTHENTICATED", 401, 200, 401)
        assert outcomes(server, "from-a-file") == ("OK", 200, 200, 403)
    assert "authorization: Bearer TOKEN" in server.stdout
    with serve(env={"PROFSTORE_READ_TOKEN": "READ-secret"}) as server:
        assert outcomes(server, None) == ("OK", 200, 401, 401)
        assert outcomes(server, "READ-secret") == ("OK", 200, 200, 403)
        db.run("status")  # the owner's commands need none
    assert outcomes(serve("--open-send", env=CHOSEN), None) == ("OK", 200, 401, 401)


def test_a_forwarded_request_is_not_local(server, db):
    token = tokens(db)["admin"]
    for name in "Forwarded", "X-Forwarded-For", "x-forwarded-proto", "X-Real-IP", "Via":
        forwarded = {name: "192.0.2.1"}
        assert outcomes(server, None, forwarded) == ("UNAUTHENTICATED", 401, 401, 401), name
        assert outcomes(server, token, forwarded) == ("OK", 200, 200, 200), name
        assert server.get("/readyz", forwarded).status == 200


@pytest.mark.parametrize(("loopback", "code"), [("--grpc", "UNAUTHENTICATED"), ("--http", "OK")])
def test_grpc_on_the_http_port_follows_that_ports_rule(exposed, db, loopback, code):
    server = exposed(loopback, "127.0.0.1:0")
    server.grpc = server.http

    assert outcomes(server, None)[0] == code
    assert outcomes(server, tokens(db)["send"])[0] == "OK"


def test_open_send_opens_nothing_else(exposed):
    assert outcomes(exposed("--open-send"), None) == ("OK", 200, 401, 401)


def test_each_port_has_its_own_rule(exposed):
    assert outcomes(exposed("--http", "127.0.0.1:0"), None) == ("UNAUTHENTICATED", 200, 200, 401)


def test_a_token_as_a_basic_password(exposed):
    server = exposed(env=CHOSEN)

    for pair, status in (b"anyone:READ-secret", 200), (b"READ-secret:", 401), (b"", 401):
        header = {"Authorization": f"basic {base64.b64encode(pair).decode()}"}
        assert server.get("/metrics", header).status == status


def test_generated_tokens_are_kept(serve, db):
    before_the_start = tokens(db)
    server = serve()
    assert tokens(db) == before_the_start
    server.kill()
    assert tokens(db) == before_the_start

    assert len(set(before_the_start.values())) == 3
    assert all(len(token) >= 32 for token in before_the_start.values())
    assert db.run("token", "send").stdout == before_the_start["send"] + "\n"
    assert f"authorization: 'Bearer {before_the_start['send']}'" in db.run("token").stdout


def test_tokens_from_variables_and_a_file(exposed, db, tmp_path):
    file = tmp_path / "tokens.ini"
    file.write_text("send-token = overruled\nread-token = from/a+file==\n")
    server = exposed("--token-file", file, env={"PROFSTORE_SEND_TOKEN": "from-a-variable\n"})

    token = tokens(db)  # without the variable or the file: the running server is asked

    assert (token["send"], token["read"]) == ("from-a-variable", "from/a+file==")
    assert outcomes(server, "overruled")[1] == 401
    assert outcomes(server, token["send"])[1] == outcomes(server, token["read"])[2] == 200
    assert "from" not in db.path.with_name("profstore.db-tokens").read_text().split("\n", 1)[1]


def test_bad_tokens_are_refused_and_not_repeated(db, tmp_path):
    (tmp_path / "bare").write_text("hunter2==\n")
    for args, env, cause in [
        (["--send-token", "hunter2"], {}, "command line"),
        (["--token-file", tmp_path / "bare"], {}, "line 1"),
        ([], {"PROFSTORE_READ_TOKEN": "hunter2 x"}, "without spaces"),
        ([], {"PROFSTORE_READ_TOKEN": "hunter2", "PROFSTORE_ADMIN_TOKEN": "hunter2"}, "differ"),
    ]:
        message = db.run("serve", *FREE_PORTS, *args, env=env, status=2).stderr
        assert cause in message and "hunter2" not in message


def test_commands_with_server_and_token(exposed, db):
    url = f"http://{exposed(env=CHOSEN).http}/"
    data = otlp.frame(cpu_profile())

    assert "--token" in run("import", "--server", url, "-", stdin=data, status=1).stderr
    run("import", "--server", url, "--token", "SEND-secret", "-", stdin=data)

    env = {"PROFSTORE_SERVER": url, "PROFSTORE_TOKEN": "READ-secret"}
    assert run("status", "--format", "json", env=env).json()["profiles"] == 1
    query = "SELECT count(*) AS n FROM samples"
    assert run("sql", "--format", "csv", query, env=env).stdout == "n\n1\n"


def test_a_foreign_page_cannot_reach_a_loopback_server(server, db):
    port = server.http.split(":")[1]
    for headers in [
        {"Host": f"rebound.example:{port}"},
        {"Host": f"127.0.0.1.example:{port}"},
        {"Host": f"localhost.example:{port}", "Origin": f"http://localhost.example:{port}"},
        {"Origin": "http://foreign.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ]:
        assert post(server, cpu_profile(), headers).status == 403, headers
        assert server.get("/api/v1/status", headers).status == 403, headers
    assert db.count("profiles") == 0

    for host in "localhost", "LocalHost.", "127.0.0.1", "[::1]", "profiles.localhost":
        own = {"Host": f"{host}:{port}", "Origin": f"http://{host}:{port}"}
        assert post(server, cpu_profile(), own).status == 200, host
    assert server.get("/", {"Sec-Fetch-Site": "cross-site"}).status == 200  # a link to the page


def test_callers_through_a_proxy_need_tokens(serve, db):
    server = serve("--allow-host", "profiles.example")
    host = {"Host": "profiles.example"}

    assert server.get("/metrics", host).status == 401
    assert server.get("/metrics", host | bearer(tokens(db)["read"])).status == 200
    call = send_part_of_a_call(server, 0, 0, {":authority": "profiles.example:443"})
    assert call[b"grpc-status"] == b"16"


def test_files_are_private_whatever_the_umask(serve, tmp_path):
    serve(umask=0).store(cpu_profile())

    modes = {path.name: path.stat().st_mode & 0o077 for path in tmp_path.iterdir()}

    assert len(modes) >= 4 and not any(modes.values()), modes


def serve_tls(serve, pki, *args):
    return serve("--tls-cert", pki / "server.pem", "--tls-key", pki / "server.key", *args)


def over_https(server, pki, client, path=OTLP_PATH, ca="ca"):
    context = ssl.create_default_context(cafile=pki / f"{ca}.pem")
    if client:
        context.load_cert_chain(pki / f"{client}.pem", pki / f"{client}.key")
    with closing(http.client.HTTPSConnection(server.http, timeout=PATIENCE, context=context)) as c:
        if path == OTLP_PATH:
            large = cpu_profile(service="https", payload_format="raw", payload=bytes(300_000))
            c.request("POST", path, otlp.encode(large), PROTOBUF)
        else:
            c.request("GET", path)
        return c.getresponse().status


def over_grpcs(server, pki, client, ca="ca"):
    own = [(pki / f"{client}.{kind}").read_bytes() for kind in ("key", "pem") if client]
    credentials = grpc.ssl_channel_credentials((pki / f"{ca}.pem").read_bytes(), *own)
    with grpc.secure_channel(server.grpc, credentials, OWN_CONNECTION) as channel:
        try:
            return Reply.parse(channel.unary_unary(otlp.EXPORT)(otlp.encode(cpu_profile()))).code
        except grpc.RpcError as error:
            return error.code().name


def test_tls_on_both_ports(serve, db, pki):
    server = serve_tls(serve, pki)

    assert server.export(cpu_profile()).code == "UNAVAILABLE"
    with pytest.raises((OSError, http.client.HTTPException)):
        server.get("/healthz")
    assert (over_grpcs(server, pki, None), over_https(server, pki, None)) == ("OK", 200)

    assert server.url.startswith("https://") and db.count("profiles") == 2
    assert "certificate" in run("status", "--server", server.url, status=1).stderr
    run("status", "--server", server.url, "--server-ca", pki / "ca.pem")


def test_mutual_tls_on_both_ports(serve, db, pki):
    server = serve_tls(serve, pki, "--tls-client-ca", pki / "ca.pem")

    for client in None, "stranger", "server":  # the last is signed, but not for a client
        assert over_grpcs(server, pki, client) == "UNAVAILABLE", client
        assert over_https(server, pki, client) == 403, client
    assert db.count("profiles") == 0
    assert (over_grpcs(server, pki, "client"), over_https(server, pki, "client")) == ("OK", 200)

    assert over_https(server, pki, None, "/readyz") == 200
    own = ["--client-cert", pki / "client.pem", "--client-key", pki / "client.key"]
    run("status", "--server", server.url, "--server-ca", pki / "ca.pem", *own)
    # The owner's commands need no certificate.
    db.load(cpu_profile(service="imported")).run("status", "--ready")
    assert db.count("profiles") == 3


@pytest.mark.threaded
def test_renewed_certificates_are_picked_up_by_both_ports(serve, db, pki, tmp_path):
    files = {"--tls-cert": "server.pem", "--tls-key": "server.key", "--tls-client-ca": "ca.pem"}
    server = serve(*(f"{flag}={shutil.copy(pki / name, tmp_path)}" for flag, name in files.items()))

    def status():
        return db.run("status", "--format", "json").json()["tls"]

    def answers(client, ca):
        return over_grpcs(server, pki, client, ca), over_https(server, pki, client, ca=ca)

    before = status()["expires"]
    shutil.copy(pki / "renewed.pem", tmp_path / "server.pem")
    wait_until(lambda: status()["reload_failing"], "the certificate without its key")
    assert answers("client", "ca") == ("OK", 200)

    shutil.copy(pki / "stranger.pem", tmp_path / "ca.pem")
    shutil.copy(pki / "renewed.key", tmp_path / "server.key")
    wait_until(lambda: not status()["reload_failing"], "the renewal")
    assert answers("stranger", "renewed") == ("OK", 200)
    assert answers("client", "renewed")[0] == "UNAVAILABLE"
    assert over_https(server, pki, "client", ca="renewed") == 403
    assert round((status()["expires"] - before) / 86400e9) == 90 - 30
    assert "do not match" in server.log


def test_wrong_tls_settings_are_named(db, pki):
    for args, status, cause in [
        ("--tls-cert server.pem", 2, "--tls-key"),
        ("--tls-client-ca ca.pem", 2, "--tls-cert"),
        ("--tls-cert missing.pem --tls-key server.key", 1, "missing.pem"),
        ("--tls-cert server.pem --tls-key client.key", 1, "do not match"),
        ("--tls-cert server.pem --tls-key server.key --tls-client-ca ca.key", 1, "no PEM"),
    ]:
        assert cause in db.run("serve", *FREE_PORTS, *args.split(), status=status, cwd=pki).stderr
    assert not db.path.exists()
