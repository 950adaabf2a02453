"""Findings in /metrics, and their dismissal."""

import re
import time

import pytest

from support import product
from support.model import SECOND
from support.synthetic import Recording

MINUTE = 60 * SECOND
TOKEN = "admin" * 8
ADMIN = {"Authorization": f"Bearer {TOKEN}"}
ODD_NAME = 'parse"\\\n'


def regressions():
    """An hour of two services at one core, each with a deploy half an hour ago."""
    recording, now = Recording(), time.time_ns()
    for service, function, growth in (("api", ODD_NAME, 600), ("web", "draw", 300)):
        for minute in range(-60, 0):
            counts = {"main;rest": 4800, f"main;{function}": 1200 + growth * (minute >= -30)}
            labels = {"service.name": service, "service.version": "2" if minute >= -30 else "1"}
            recording.add(labels, counts, now + minute * MINUTE, MINUTE)
    return recording


def samples(server, name):
    text = server.get("/metrics").body.decode()
    return {
        labels: float(value) for labels, value in re.findall(rf"(?m)^{name}(\{{.*\}})? (.*)$", text)
    }


def await_refresh(server):
    name = "profstore_findings_refresh_timestamp_seconds"
    product.wait_until(lambda: samples(server, name)[""], "a refresh")
    return server


@pytest.mark.threaded
def test_findings_appear_and_stay_dismissed(db, serve):
    server = serve("--findings-interval", "100ms", env={"PROFSTORE_ADMIN_TOKEN": TOKEN})
    server.store(*regressions().requests())
    product.wait_until(lambda: len(samples(server, "profstore_finding_change")) == 2, "findings")
    (labels, cores), _ = samples(server, "profstore_finding_change").items()
    assert (r'function="parse\"\\\n"' in labels, cores) == (True, pytest.approx(0.1))
    first, second = (row["id"] for row in server.get("/api/v1/findings").json()["rows"])
    assert f'id="{first}"' in labels

    path = f"/api/v1/findings/dismiss?id={first}"
    assert server.request("POST", path).status == 401
    assert server.request("POST", path[:-1] + "x", None, ADMIN).status == 400
    assert server.request("POST", path, None, ADMIN).json() == {"id": first, "dismissed": True}
    assert samples(server, "profstore_findings")['{kind="regression"}'] == 1
    db.run("findings", "dismiss", second)
    assert samples(server, "profstore_finding_change") == {}
    server.stop()

    listed = db.run("findings", "--format=json")
    assert (listed.json(), "2 dismissed findings" in listed.stderr) == ([], True)
    db.run("findings", "restore", second)
    rows = db.run("findings", "--dismissed", "--format=json").json()
    assert [row["dismissed"] for row in rows] == [True, False]
    (labels,) = samples(await_refresh(serve()), "profstore_finding_change")
    assert second in labels
    db.run("check")
    copy = product.Database(db.path.with_name("copy.db"))
    db.run("salvage", copy.path)
    assert [row["id"] for row in copy.run("findings", "--format=json").json()] == [second]


def test_listed_functions_under_a_cap(db, serve):
    regressions().store(db)
    listed = ("--metrics-function", "draw", "--metrics-function", "main")
    with await_refresh(serve(*listed)) as server:
        assert samples(server, "profstore_function_cores") == pytest.approx(
            {
                '{service_name="api",function="main"}': 1.1,
                '{service_name="web",function="main"}': 1.05,
                '{service_name="web",function="draw"}': 0.25,
            }
        )
    server = await_refresh(serve(*listed, "--metrics-max-series", "4"))
    assert len(samples(server, "profstore_finding_percent")) == 1
    assert [*samples(server, "profstore_function_cores").values()] == [pytest.approx(1.1)]
    assert samples(server, "profstore_findings_series_dropped") == {"": 5}
    assert samples(server, "profstore_findings")['{kind="regression"}'] == 2
