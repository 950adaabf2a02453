"""The programs to profile, built once."""

import platform
import zipfile

import pytest
from tools import JARS, PROGRAMS, output_of


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return tmp_path_factory.mktemp("built")


@pytest.fixture(scope="session")
def shop_jar(built):
    classes, jar = built / "classes", built / "shop.jar"
    sources = PROGRAMS.glob("*.java")
    output_of("javac", "--release", 11, "-cp", JARS / "agent.jar", "-d", classes, *sources)
    output_of("jar", "cfe", jar, "Work", "-C", classes, ".")
    return jar


@pytest.fixture(scope="session")
def async_profiler(built):
    folder = {"x86_64": "linux-x64", "aarch64": "linux-arm64"}[platform.machine()]
    with zipfile.ZipFile(JARS / "async-profiler.jar") as jar:
        return jar.extract(f"{folder}/libasyncProfiler.so", built)


@pytest.fixture(scope="session")
def shop_program(built):
    program = built / "shop"
    output_of("cc", "-g", "-fno-omit-frame-pointer", "-pthread", "-o", program, PROGRAMS / "shop.c")
    return program
