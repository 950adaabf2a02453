"""Real captures, which lie beside the project in ../shared. Without it, their tests are skipped."""

import gzip
import re

import pytest

from support import otlp
from support.product import ROOT

SHARED = ROOT.parent / "shared"
CORPUS = SHARED / "corpus"

needs_corpus = pytest.mark.skipif(not SHARED.exists(), reason="../shared/corpus is absent")

OTLP_FILES = sorted(path for path in CORPUS.glob("otlp/*") if ".json" not in path.suffixes)


def content(path):
    data = path.read_bytes()
    return gzip.decompress(data) if path.suffix == ".gz" else data


def requests(path):
    """The bytes of each request in an OTLP protobuf file."""
    return otlp.unframe(content(path)) if ".otlp" in path.suffixes else [content(path)]


def revision(path):
    return re.search(r"\.v(\d+\.\d+)\.", path.name)[1]
