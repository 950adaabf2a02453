"""Runs the commands of docs/get-profiles-in.md as they stand, but for ports and ten-second waits.
tests/suites/packaging covers the last recipe, since no test may profile a whole host."""

import os
import re
import shlex
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest
from tools import JARS, PROGRAMS, PYTHON_TOOLS, output_of, sums

from support.product import BINARY, ROOT, environment, free_address, wait_until

PAGE = (ROOT / "docs" / "get-profiles-in.md").read_text()
RECIPES = {
    section.split("\n")[0]: re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    for section in PAGE.split("\n## ")[1:]
}
PATH = {"PATH": f"{BINARY.parent}:{PYTHON_TOOLS}:{os.environ['PATH']}"}


def script(language, number, server):
    text = RECIPES[language][number].replace("localhost:4318", server.http)
    return text.replace("loop=10s", "loop=1s").replace("seconds=10", "seconds=1")


def has_hot_function(db):
    leaves = sums(db, "leaf", "service_name = 'shop' AND kind = 'cpu' AND value_ns")
    return any(re.search(r"\bhot$", leaf or "") for leaf in leaves)


@contextmanager
def running(*command, env=None, cwd=None):
    with subprocess.Popen(
        command, env=environment(env), cwd=cwd, start_new_session=True
    ) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def folder(tmp_path):
    for name in ("shop.js", "shop.py"):
        (tmp_path / name).write_bytes((PROGRAMS / name).read_bytes())
    return tmp_path


@pytest.mark.parametrize("language", ["Java", "Python", "Node.js", "Rust or C++"])
def test_a_recipe_that_imports_a_file(db, server, folder, language, shop_jar, shop_program):
    for file in (shop_jar, shop_program):
        (folder / file.name).symlink_to(file)

    # py-spy may fail to reap the program after writing its file, so only the import must succeed.
    output_of("bash", "-c", script(language, 0, server), env=PATH | {"HOME": folder}, cwd=folder)

    assert has_hot_function(db)


@pytest.mark.parametrize("number", [1, 2])
def test_a_java_recipe_that_pushes(db, server, folder, number, shop_jar, async_profiler):
    (folder / "shop.jar").symlink_to(shop_jar)
    (folder / "libasyncProfiler.so").symlink_to(async_profiler)
    (folder / "pyroscope.jar").symlink_to(JARS / "agent.jar")
    settings = {"JAVA_TOOL_OPTIONS": "-Dseconds=60", "PYROSCOPE_UPLOAD_INTERVAL": "1s"}

    with running("bash", "-c", script("Java", number, server), env=settings, cwd=folder):
        wait_until(lambda: has_hot_function(db))


def is_listening(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


@pytest.fixture
def go_address(built):
    output_of("go", "build", "-o", built / "shop-go", PROGRAMS / "shop.go")
    address = free_address()
    with running(built / "shop-go", address):
        wait_until(lambda: is_listening(address))
        yield address


def test_go_once(db, server, go_address):
    output_of("bash", "-c", script("Go", 0, server).replace("localhost:6060", go_address), env=PATH)

    assert has_hot_function(db)


def test_go_all_the_time(db, serve, go_address):
    _, command, *options = shlex.split(RECIPES["Go"][1].replace("localhost:6060", go_address))
    assert command == "serve"

    serve(*options, "--scrape-interval", "1s")

    wait_until(lambda: has_hot_function(db))
