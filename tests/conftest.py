"""The fixtures that every test may use. The rest of the harness is in support/."""

import os
import subprocess
from collections import Counter
from contextlib import ExitStack

import pytest

# Tests start programs while gRPC calls are under way. The children never use gRPC's state.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
pytest.register_assert_rewrite("support")

from support.product import ROOT, Database, Server  # noqa: E402 (must follow both settings)


@pytest.fixture
def db(tmp_path):
    """A store's file in an empty folder. It exists once something has been started or loaded."""
    return Database(tmp_path / "profstore.db")


@pytest.fixture
def serve(db):
    """`serve(*args, **options)` starts a Server, on `db` unless that option names another.
    Those still running after the test are stopped, and must exit cleanly."""
    with ExitStack() as servers:
        yield lambda *args, db=db, **options: servers.enter_context(Server(db, *args, **options))


@pytest.fixture
def server(serve):
    """A server with default settings on `db`."""
    return serve()


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    """A folder of NAME.pem and NAME.key: a ca, what it signed, and a stranger that it did not."""
    folder = tmp_path_factory.mktemp("pki")
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:false -addext extendedKeyUsage="
    for name, more in {
        "ca": "",
        "server": f"{signed}serverAuth -addext subjectAltName=IP:127.0.0.1",
        "client": f"{signed}clientAuth",
        "stranger": "",
        "renewed": "-days 90 -addext subjectAltName=IP:127.0.0.1",
    }.items():
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
            f"-subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def pytest_terminal_summary(terminalreporter, config):
    """Says what a green run has not shown."""
    # A skipped report has a file, a line and a reason.
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    terminalreporter.line(f"Tests skipped: {len(skipped)}")
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count:6} because {reason}")
    if not any("suites" in argument for argument in config.args):
        suites = sorted(run.parent.name for run in ROOT.glob("tests/suites/*/run"))
        terminalreporter.line(f"Not run, see tests/suites/NAME/run: {', '.join(suites)}")
