"""The Model Context Protocol, message by message. tests/suites/mcp uses the official clients."""

import json

import pytest

from support import fleet, product
from support.model import NOON, SECOND, Line, Location, Profile, Sample, cpu_profile
from support.product import Database, Server

STATELESS = "2026-07-28"
META = {
    "io.modelcontextprotocol/protocolVersion": STATELESS,
    "io.modelcontextprotocol/clientCapabilities": {},
}
API = '{service.name="api"}'


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    db = Database(tmp_path_factory.mktemp("mcp") / "profstore.db").load(fleet.small_fleet())
    with Server(db, "--sql-max-rows", 70) as server:
        yield server


def request(method, **parameters):
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": parameters}


def post(server, message, headers=None):
    headers = {"Content-Type": "application/json"} | (headers or {})
    return server.request("POST", "/mcp", json.dumps(message), headers)


def tool(server, name, failed=False, **arguments):
    result = post(server, request("tools/call", name=name, arguments=arguments)).json()["result"]
    assert result["isError"] == failed, result
    return result["content"][0]["text"]


def converse(*lines, options):
    text = "".join((line if isinstance(line, str) else json.dumps(line)) + "\r\n" for line in lines)
    return list(
        map(json.loads, product.run("mcp", *options, stdin=text.encode()).stdout.splitlines())
    )


def test_every_tool_answers_briefly_and_says_what_to_ask_next(served):
    tools = post(served, request("tools/list")).json()["result"]["tools"]
    needs = {"function": "serve", "key": "service.name", "query": "SELECT * FROM events"}

    assert {"top", "diff", "callers", "tree", "sql"} <= {one["name"] for one in tools}
    for one in tools:
        schema = one["inputSchema"]
        arguments = {name: needs[name] for name in schema.get("required", [])}
        if "base_select" in schema["properties"]:
            arguments["base_select"] = '{service.version="1"}'
        text = tool(served, one["name"], **arguments)
        assert one["annotations"]["readOnlyHint"]
        assert "A report on" not in one["description"], "give it a guide"
        assert len(text.splitlines()) < 80 and "\nNext: " in text, text


def test_a_tool_shows_what_the_command_does(served):
    shown = served.db.run("top", "--select", API, "--by", "thread.name", "--limit", 1).stdout

    assert tool(served, "top", select=API, by=["thread.name"], limit=1).startswith(shown)
    assert tool(
        served, "top", select=[API], by="thread.name", limit="1", to=None, focus=""
    ).startswith(shown)


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("top", {"selct": API}, "select"),
        ("top", {"from": "whenever"}, "from"),
        ("top", {"select": {"service.name": "api"}}, "must be text"),
        ("top", {"db": "/etc/passwd"}, "unknown"),
        ("callers", {}, "function is needed"),
        ("diff", {}, "compare with"),
        ("sql", {"query": "DELETE FROM _parts"}, "read"),
        ("sql", {"query": "ATTACH ':memory:' AS other"}, "read"),
    ],
)
def test_a_wrong_question_is_a_result_that_says_why(served, name, arguments, cause):
    assert cause in tool(served, name, failed=True, **arguments)


def test_an_empty_answer_says_how_to_find_what_there_is(served):
    assert "Next: types, attributes and values" in tool(served, "top", select='{service.name="x"}')


def test_limits(served):
    assert "more than these 50 rows" in tool(served, "sql", query="SELECT value FROM events")
    assert "more than these 70 rows" in tool(
        served, "sql", query="SELECT value FROM events", limit=0
    )

    text = tool(served, "sql", query="SELECT replace(hex(zeroblob(50000)), '0', '火')")
    assert len(text.encode()) < 34_000 and "were cut" in text and "\ufffd" not in text


@pytest.mark.parametrize(
    ("wanted", "given"), [("2025-11-25",) * 2, ("2025-06-18",) * 2, ("1999-01-01", "2025-11-25")]
)
def test_the_handshake(served, wanted, given):
    reply = post(served, request("initialize", protocolVersion=wanted))

    assert reply.json()["result"]["protocolVersion"] == given
    done = post(served, {"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert (done.status, done.body) == (202, b"")
    assert served.get("/mcp").status == 405


def test_the_revision_without_a_handshake(served):
    def outcome(method, version=STATELESS, header=None, **parameters):
        meta = META | {"io.modelcontextprotocol/protocolVersion": version}
        headers = {
            "MCP-Protocol-Version": version,
            "Mcp-Method": header or method,
            "Mcp-Name": "top",
        }
        reply = post(served, request(method, _meta=meta, **parameters), headers)
        return reply.status, reply.json().get("error", {}).get("code")

    assert outcome("server/discover") == outcome("tools/call", name="top") == (200, None)
    assert (
        outcome("tools/list", header="ping") == outcome("tools/call", name="sql") == (400, -32020)
    )
    assert outcome("tools/list", version="2099-01-01") == (400, -32022)
    assert outcome("prompts/list") == (404, -32601)
    assert post(served, request("tools/list"), {"MCP-Protocol-Version": STATELESS}).status == 400


def test_standard_input_goes_on_after_bad_messages(served):
    lines = ["{", "[]", "", '"' + "x" * 2**20 + '"', request("tools/call", name="delete")]
    lines += [
        {"jsonrpc": "2.0", "method": "notifications/cancelled"},
        request("ping") | {"id": "a"},
    ]

    answers = converse(*lines, options=["--db", served.db.path])

    codes = [answer.get("error", {}).get("code") for answer in answers]
    assert codes == [-32700, -32600, -32600, -32602, None]
    assert answers[-1] == {"jsonrpc": "2.0", "id": "a", "result": {}}


def test_the_command_reads_a_file_or_asks_a_server(served, tmp_path):
    call = request("tools/call", name="top", _meta=META)

    (local,) = converse(call, options=["--db", served.db.path])

    assert "parse" in local["result"]["content"][0]["text"]
    assert converse(call, options=["--server", served.url]) == [local]
    for nothing in (
        ["--db", tmp_path / "none.db"],
        ["--server", "http://" + product.free_address()],
    ):
        (answer,) = converse(call, options=nothing)
        assert answer["result"]["isError"]


def test_a_long_timeline_has_few_rows(db):
    db.load([cpu_profile(time=NOON + step * 10 * SECOND) for step in range(150)])

    (answer,) = converse(request("tools/call", name="timeline"), options=["--db", db.path])

    assert 15 < len(answer["result"]["content"][0]["text"].splitlines()) < 40


def test_source_text_comes_from_the_folder_that_the_command_names(db, tmp_path):
    db.load([Profile([Sample([Location([Line("parse", "/build/main.go", 2)])], [5])])])
    (tmp_path / "main.go").write_text("func parse() {\n\tcount++\n}\n")
    call = request("tools/call", name="source", arguments={"function": "parse"})

    (answer,) = converse(call, options=["--db", db.path, "--source", tmp_path])

    assert "count++" in answer["result"]["content"][0]["text"]


def test_the_read_token_is_needed_and_other_pages_are_kept_out(serve):
    send, read = "s" * 32, "r" * 32
    server = serve(env={"PROFSTORE_SEND_TOKEN": send, "PROFSTORE_READ_TOKEN": read})

    def status(token, **headers):
        return post(server, request("ping"), {"Authorization": f"Bearer {token}"} | headers).status

    assert post(server, request("ping")).status == 401
    assert (status(send), status(read)) == (403, 200)
    assert status(read, Origin="https://elsewhere.example") == 403
