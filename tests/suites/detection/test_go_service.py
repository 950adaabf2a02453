"""A real Go service, scraped across a deploy that only its build id tells of."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from support import product
from support.answers import Store

SHOP = Path(__file__).parent / "shop"


@contextmanager
def running(program, address):
    with subprocess.Popen([program, address]) as process:
        try:
            yield
        finally:
            process.kill()


def await_profiles(db, count):
    deadline = time.monotonic() + 3 * product.PATIENCE
    while db.value("SELECT count(*) FROM profiles WHERE sample_type = 'cpu'") < count:
        assert time.monotonic() < deadline
        time.sleep(0.5)


def test_a_slow_function_and_a_leak_lead_to_their_lines(db, serve, tmp_path):
    for version in ("v1", "v2"):
        build = [
            "go",
            "build",
            "-buildvcs=false",
            "-tags",
            version,
            "-o",
            tmp_path / version / "shop",
        ]
        subprocess.run(build, cwd=SHOP, check=True)
    address = product.free_address()
    with running(tmp_path / "v1" / "shop", address):
        scrape = ("--scrape", f"shop={address}", "--scrape-interval", "1s")
        server = serve(*scrape, "--source", SHOP, "--findings-interval", "1s")
        await_profiles(db, 15)
    store = Store(server)
    with running(tmp_path / "v2" / "shop", address):
        await_profiles(db, 40)
        rows = store.ask("findings")["rows"]
        metrics = server.get("/metrics").body

    found = {(row["kind"], row["type"]): row for row in reversed(rows)}
    for key, function in {
        ("regression", "cpu"): "main.sign",
        ("leak", "inuse"): "main.remember",
    }.items():
        assert found[key]["function"] == function, rows
        lines = store.ask("source", function=function, type=key[1])["rows"]
        assert max(lines, key=lambda line: line["total"])["text"].endswith("// guilty")
    assert len(store.ask("deploys")["rows"]) == 1
    assert b'function="main.sign"' in metrics
    subprocess.run([os.environ["PROMTOOL"], "check", "metrics"], input=metrics, check=True)
