"""Each client, over each transport, in the current revision and the one before."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support import fleet
from support.product import BINARY, PATIENCE, environment

HERE = Path(__file__).parent
CLIENTS = {
    "python": [os.environ["PYTHON_CLIENT"], HERE / "client.py"],
    "typescript": ["node", HERE / "client.mjs"],
}
TOKEN = "r" * 32


@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_client(db, serve, client, transport, mode, revision):
    db.load(fleet.small_fleet())
    target = [BINARY, "mcp", "--db", db.path]
    if transport == "http":
        target = [serve(env={"PROFSTORE_READ_TOKEN": TOKEN}).url.rstrip("/") + "/mcp", TOKEN]

    command = [*CLIENTS[client], mode, *target]
    outcome = json.loads(subprocess.check_output(command, env=environment(), timeout=PATIENCE))

    assert outcome["revision"] == revision
    assert {"top", "diff", "sql"} <= set(outcome["tools"])
    (top_failed, top), (sql_failed, sql) = outcome["answers"]
    assert not top_failed and " parse\n" in top
    assert sql_failed and "nothing" in sql
