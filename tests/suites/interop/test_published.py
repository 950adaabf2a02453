"""The project's .proto files and its round trips, judged by the published protocol package."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorSet

from support import corpus, otlp
from support.product import ROOT

SCHEMA = ROOT / "proto" / "schema"


def published(*args):
    command = [
        os.environ["PUBLISHED_PYTHON"],
        "-B",
        Path(__file__).with_name("published.py"),
        *args,
    ]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


@corpus.needs_corpus
@pytest.mark.parametrize("path", corpus.OTLP_FILES, ids=lambda path: path.name)
def test_real_captures_keep_their_meaning(server, db, tmp_path, path):
    server.store(*corpus.requests(path))
    export = tmp_path / "export.otlp"
    db.run("export", "--format", "otlp", "-o", export)

    reference = json.loads(published("compare", corpus.SHARED / "tools", path, export))

    assert reference.pop("same")
    assert [reference] == db.shell("""
        SELECT (SELECT count(*) FROM profiles) AS profiles,
               (SELECT count(*) FROM samples) AS samples,
               count(*) AS events, sum(value) AS total FROM events""")
    assert db.value("SELECT sum(value) FROM samples") == reference["total"]


def fields(message, encoded=None):
    """Name, type, repetition and membership of a oneof, by number. Strings count as bytes, and
    `encoded` gives the message type of bytes fields that hold one."""

    def kind(field):
        if field.type_name:
            return re.sub(r".*\.|V1[89]$", "", field.type_name)
        scalar = FieldDescriptorProto.Type.Name(field.type).replace("STRING", "BYTES")
        return (encoded or {}).get(field.name, scalar)

    return {f.number: (f.name, kind(f), f.label, f.HasField("oneof_index")) for f in message.field}


def messages(descriptor_set):
    files = FileDescriptorSet.FromString(descriptor_set).file
    return {message.name: message for file in files for message in file.message_type}


@pytest.fixture(scope="module")
def ours():
    command = ["protoc", "--descriptor_set_out=/dev/stdout", "otlp.proto"]
    found = messages(subprocess.run(command, cwd=SCHEMA, capture_output=True, check=True).stdout)
    source = (SCHEMA / "otlp.proto").read_text()
    encoded = dict(re.findall(r"bytes (\w+) = \d+; +// encoded (\w+)", source))
    return {name: fields(message, encoded) for name, message in found.items()}


def test_the_schema_is_the_published_one(ours):
    theirs = {name: fields(message) for name, message in messages(published("schema")).items()}
    del theirs["ProfilesData"]  # the request under another name

    assert {name: ours[name] for name in ours if not re.search("V1[89]$", name)} == theirs


def test_older_layouts_are_those_that_read_the_real_captures(ours):
    for name, revision in ("Sample", "1.9"), ("Profile", "1.8"):
        older = DescriptorProto()
        otlp.messages(revision)[name].DESCRIPTOR.CopyToProto(older)
        assert ours[f"{name}V{revision.replace('.', '')}"] == fields(older)
    for name in "ExportProfilesServiceRequest", "ResourceProfiles", "ScopeProfiles":
        assert ours[f"{name}V18"] == ours[name]
