"""Native programs for the tests of symbols. What is known of them comes from binutils."""

import hashlib
import re
import subprocess
from functools import cached_property
from pathlib import Path

from support.model import Location, Mapping, Profile, Sample

ID = "process.executable.build_id."
PAGE = 4096


def tool(*command, stdin=None, cwd=None):
    done = subprocess.run(
        list(map(str, command)), input=stdin, cwd=cwd, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def htlhash(path):
    data = Path(path).read_bytes()
    ends = data[:4096] + data[-4096:] + len(data).to_bytes(8, "big")
    return hashlib.sha256(ends).hexdigest()[:32]


class Binary:
    """A linked file `full`, split into `stripped`, which is deployed, and `debug`."""

    def __init__(self, full):
        self.full = Path(full)
        self.name = self.full.name
        self.stripped = self.variant("stripped", "--strip-all")
        self.debug = self.variant("debug", "--only-keep-debug")

    def variant(self, suffix, *objcopy_options):
        path = self.full.with_name(f"{self.name}.{suffix}")
        tool("objcopy", *objcopy_options, self.full, path)
        return path

    @cached_property
    def _headers(self):
        return tool("readelf", "--wide", "--segments", "--sections", "--notes", self.full)

    @property
    def build_id(self):
        found = re.search(r"Build ID: (\w+)", self._headers)
        return found[1] if found else ""

    @property
    def is_fixed(self):
        return "file type is EXEC" in self._headers

    @cached_property
    def segment(self):
        """The offset, address and size of its code."""
        found = re.search(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", self._headers)
        return tuple(int(number, 16) for number in found.groups())

    def section(self, name):
        found = re.search(rf" {re.escape(name)} +\w+ +(\w+) \w+ (\w+) ", self._headers)
        start, size = (int(number, 16) for number in found.groups())
        return range(start, start + size)

    @cached_property
    def functions(self):
        """The addresses of each, by mangled name."""
        rows = map(str.split, tool("nm", "--print-size", "--defined-only", self.full).splitlines())
        return {
            row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))
            for row in rows
            if len(row) == 4 and row[2] in "tTwW"
        }

    def mapping(self, bias, attributes):
        offset, address, size = self.segment
        start, limit = address // PAGE * PAGE, -(-(address + size) // PAGE) * PAGE
        return Mapping(self.name, bias + start, bias + limit, offset // PAGE * PAGE, attributes)

    def ebpf(self, addresses, ids=None):
        """Locations as the eBPF profiler sends them."""
        ids = ids or {"gnu": self.build_id, "htlhash": htlhash(self.stripped)}
        mapping = self.mapping(0, {ID + kind: value for kind, value in ids.items() if value})
        return [Location([], at, mapping, {"profile.frame.type": "native"}) for at in addresses]

    def runtime(self, addresses, build_id=None, bias=0x5581_2345_6000):
        """Locations as pprof has them."""
        bias = 0 if self.is_fixed else bias
        mapping = self.mapping(bias, {ID + "gnu": build_id or self.build_id})
        return [Location([], bias + at, mapping) for at in addresses]


def profile_of(locations, **settings):
    """One sample for each location."""
    samples = [Sample([location], [1]) for location in locations]
    return Profile(samples, **{"resource": {"service.name": "native"}} | settings)


def leaves(db, *selection):
    """The lines that each stored sample's leaf has now, in order."""
    profiles = db.export("--symbolized", *selection)
    return [sample.stack[0].lines for profile in profiles for sample in profile.samples]


def names(db, *selection):
    """Those lines as "function;inlined function"."""
    return [";".join(line.function for line in reversed(lines)) for lines in leaves(db, *selection)]
