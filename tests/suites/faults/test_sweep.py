"""Fails the first operation of a kind, then the second, and so on until none is left to fail."""

import json
import shutil

import pytest
from shim import ALLOCATION, READ, SYNC, WRITE

from support import otlp, otlp_json, ports, wire
from support.model import NOON, SECOND
from support.product import Database
from workload import LONG, assert_holds, assert_sound, request, stored

OPERATIONS = {"read": READ, "write": WRITE, "sync": SYNC, "allocation": ALLOCATION}

each_operation = pytest.mark.parametrize("operation", OPERATIONS)


def positions(density=None):
    """1, 2, 3 and so on. With a `density`, the steps grow once they are past that number."""
    position = 1
    while True:
        yield position
        position += 1 + (position // density if density else 0)


def over_grpc(encoding):
    def send(server, data):
        message = wire.COMPRESSORS[encoding](data) if encoding else data
        return wire.call(server.grpc, message, encoding=encoding)[0].code

    return send


def over_http(as_json):
    def send(server, data):
        if as_json:
            data = json.dumps(otlp_json.to_plain(otlp.messages()["Request"].FromString(data)))
        headers = {"Content-Type": "application/json"} if as_json else {}
        try:
            status = ports.post(server, data.encode() if as_json else data, headers).status
        except ConnectionError:  # with no memory for a reply; senders retry this too
            return "UNAVAILABLE"
        return {200: "OK", 503: "UNAVAILABLE"}.get(status, status)

    return send


ROUTES = {name or "grpc": over_grpc(name) for name in [None, *wire.COMPRESSORS]}
ROUTES |= {"http": over_http(as_json=False), "json": over_http(as_json=True)}


@pytest.mark.parametrize("lasting", [0, 1], ids=["once", "from then on"])
@pytest.mark.parametrize(
    ("operation", "route"),
    [("write", "grpc"), ("sync", "http"), *(("allocation", r) for r in ROUTES)],
)
def test_a_request_to_a_running_server(serve, shim, db, operation, route, lasting):
    server = serve(env=shim.env)
    server.store(request(0))
    shim.lasting = lasting
    refusals = 0

    # Past the first few allocations, all routes do the same.
    for position in positions(None if LONG or (operation, route) == ("write", "grpc") else 20):
        shim.countdown[OPERATIONS[operation]] = position
        code = ROUTES[route](server, request(position))
        failed = shim.disarm()

        assert code == "OK" or (failed and code == "UNAVAILABLE"), (position, code)
        assert_holds(db, [position] if code == "OK" else [])
        refusals += code != "OK"
        server.store(request(position))
        if not failed:
            break

    server.stop()
    assert_sound(db)
    assert refusals
    print(f"{operation}, {route}: {len(stored(db)) - 1} positions, {refusals} refusals")


COMMANDS = {
    "import into a new store": (False, ["import", "-"]),
    "import": (True, ["import", "-"]),
    "delete": (True, ["delete", "--from", str(NOON // SECOND + 5)]),
}


@pytest.mark.parametrize("name", COMMANDS)
@each_operation
def test_a_command_from_start_to_exit(shim, db, tmp_path, name, operation):
    """This also covers creating the file, loading its dictionary, checkpoints and closing it."""
    existing, command = COMMANDS[name]
    kept = range(5) if existing else []
    if existing:
        db.load(*map(request, range(8)))
    failures = 0

    for position in positions((40 if operation == "allocation" else None) if LONG else 4):
        folder = tmp_path / str(position)
        folder.mkdir()
        copy = Database(folder / "copy.db")
        if existing:
            shutil.copy(db.path, copy.path)
        shim.countdown[OPERATIONS[operation]] = position
        result = copy.run(*command, stdin=request(9), env=shim.env, status=None)
        failed = shim.disarm()

        assert result.status == 0 or (failed and result.status == 1), result.stderr
        assert result.status == 0 or result.stderr.strip()
        if result.status == 0:
            assert set(stored(copy)) == ({*kept} if name == "delete" else {*range(8 * existing), 9})
        copy.load(request(9))
        assert_holds(copy, [*kept, 9])
        copy.run("check")
        shutil.rmtree(folder)
        if not failed:
            break
        failures += 1

    assert failures
    print(f"{name}, {operation}: {failures} positions")
