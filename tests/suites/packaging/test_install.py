"""`cmake --install` of the build under test, used from outside the checkout."""

import re
import subprocess

import pytest

from support import otlp
from support.model import cpu_profile
from support.product import BINARY, environment


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, check=False, **options)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install") / "a prefix"
    output("cmake", "--install", BINARY.parent, "--prefix", folder)
    return folder


def test_nothing_lands_outside_the_prefix(prefix):
    installed = (BINARY.parent / "install_manifest.txt").read_text().splitlines()
    assert installed
    assert all(path.startswith(f"{prefix}/") for path in installed)


def test_the_program_its_settings_and_the_extension(prefix, tmp_path):
    settings = prefix / "share/doc/profstore/examples/profstore.ini"
    command = [prefix / "bin/profstore", "import", "--config", settings, "-"]
    data = otlp.frame([cpu_profile({"main;work": 3})])
    subprocess.run(command, input=data, cwd=tmp_path, env=environment(), check=True)

    load = f".load '{prefix}/lib/profstore/profstore'"
    query = "SELECT function, self FROM top('{}') WHERE self"
    assert output("sqlite3", "profstore.db", load, query, cwd=tmp_path) == "work|30000000\n"


def test_the_man_page_has_every_command_and_option(prefix):
    settings = {"MANPATH": prefix / "share/man", "MANWIDTH": 200, "LC_ALL": "C.UTF-8"}
    page = output("man", "--warnings", "profstore", env=environment(settings))
    commands = re.findall(r"^  ([a-z]+)  ", output(BINARY, "--help"), re.MULTILINE)
    assert {"serve", "sql", "top"} <= set(commands)
    for command in commands:
        for line in output(BINARY, command, "--help").splitlines():
            assert line in page
