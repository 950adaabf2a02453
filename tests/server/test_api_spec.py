"""Holds the server to its OpenAPI file: routes, parameters, content types and answers."""

import re
from urllib.parse import urlencode

import jsonschema
import pytest
import yaml

from support.fleet import small_fleet
from support.product import ROOT, Database, Server

SOURCE = (ROOT / "docs/openapi.yaml").read_bytes()
SPEC = yaml.load(SOURCE, yaml.CSafeLoader)
TOKEN = "admin" * 8
ADMIN = {"Authorization": f"Bearer {TOKEN}"}
BY_FORM = "/{query}"
OPERATIONS = [
    (method, path)
    for path, item in SPEC["paths"].items()
    for method in ("get", "post")
    if method in item and path not in (BY_FORM, "/openapi.yaml")
]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    db = Database(tmp_path_factory.mktemp("fleet") / "profstore.db").load(small_fleet())
    with Server(db, env={"PROFSTORE_ADMIN_TOKEN": TOKEN}) as server:
        yield server


def resolved(node):
    if "$ref" not in node:
        return node
    *_, kind, name = node["$ref"].split("/")
    return SPEC["components"][kind][name]


def listed(method, path):
    item = SPEC["paths"][path]
    return [*map(resolved, item.get("parameters", []) + item[method].get("parameters", []))]


def examples(method, path):
    """Each parameter's name, with the values that the file gives for it."""
    found = {}
    for parameter in listed(method, path):
        own = {"examples": [parameter["example"]]} if "example" in parameter else {}
        members = parameter["schema"].get("properties")
        for name, schema in (members or {parameter["name"]: parameter["schema"] | own}).items():
            flag = ["true", "false"] if schema.get("type") == "boolean" else []
            found[name] = schema.get("enum") or schema.get("examples") or flag
    return found


def call(server, method, path, parameters):
    """With the required parameters and the example body. Checks the reply against the file."""
    operation = SPEC["paths"][path][method]
    for each in listed(method, path):
        if each.get("required"):
            example = each["example"]
            parameters = (
                example if type(example) is dict else {each["name"]: example}
            ) | parameters
    if path == "/delete":
        parameters |= {"dry-run": "true"} | ({} if "select" in parameters else {"type": "cpu"})
    bodies = operation.get("requestBody", {}).get("content", {}).values()
    body = next((each["example"] for each in bodies), None)
    url = f"/api/v1{path}?{urlencode(parameters, doseq=True)}"
    response = server.request(method.upper(), url, body, ADMIN)

    responses = operation["responses"]
    described = resolved(responses.get(str(response.status), responses["default"]))
    media = described["content"][response.headers.get_content_type()]
    if "schema" in media:
        schema = media["schema"] | {"components": SPEC["components"]}
        jsonschema.Draft202012Validator(schema).validate(response.json())
    return response


@pytest.mark.parametrize(("method", "path"), OPERATIONS)
def test_every_example_gets_the_described_answer(fleet, method, path):
    cases = [{name: value} for name, values in examples(method, path).items() for value in values]
    for parameters in [{}, *cases]:
        response = call(fleet, method, path, parameters)
        if path == "/symbols":  # its example is no ELF file
            assert "ELF" in response.json()["error"]
        elif path == "/import/undo":  # no import has its example's receipt
            assert response.status == 404
        else:
            assert response.status == 200, (parameters, response.body)


@pytest.mark.parametrize(("method", "path"), [each for each in OPERATIONS if each[1] != "/symbols"])
def test_no_other_parameter_is_taken(fleet, method, path):
    table = (ROOT / "config/options.def").read_text()
    names = set(re.findall(r'^(?:OPTION|SELECTION)\(\w+, "([a-z-]+)"', table, re.MULTILINE))
    assert {"select", "limit", "db"} <= names
    for name in names - set(examples(method, path)) | {"base-to"} - set(examples(method, path)):
        response = fleet.request(method.upper(), f"/api/v1{path}?{name}=1", None, ADMIN)
        assert f"unknown parameter '{name}'" in response.body.decode()


def test_every_route_is_described(fleet):
    paths = [*ROOT.glob("server/**/*.[ch]"), *ROOT.glob("control/*.h")]
    sources = "".join(path.read_text() for path in paths)
    routes = set(re.findall(r'"/api/v1(/[\w./-]+)"', sources))
    table = (
        (ROOT / "query/output/report.c").read_text().split("report_table[] = {")[1].split("};")[0]
    )
    reports = set(re.findall(r'\{"([\w-]+)",', table))
    assert routes | {f"/{name}" for name in reports} | {BY_FORM} == set(SPEC["paths"])
    assert fleet.get("/api/v1/openapi.yaml").body == SOURCE

    (names,) = [each["schema"]["enum"] for each in listed("post", BY_FORM)]
    assert set(names) == reports | {"export"}
    for name in names:
        required = {"callers": "function=serve", "values": "key=a", "export": "format=folded"}
        required["source"] = required["callers"]
        form = "base-to=1767268830" if name.startswith("diff") else required.get(name, "type=cpu")
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        posted = fleet.request("POST", f"/api/v1/{name}", form, headers)
        assert (posted.status, posted.body) == (200, fleet.get(f"/api/v1/{name}?{form}").body)
