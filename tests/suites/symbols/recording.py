"""Builds a program, runs its stripped form, and turns its stacks into each sender's profile."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.model import Location, Mapping, Profile, Sample
from support.native import ID, PAGE, Binary, tool

PROGRAMS = Path(__file__).parent / "programs"


def compile_to(path, command):
    """The sources in `command` are in programs/."""
    tool(*command.split(), "-o", path, cwd=PROGRAMS)
    return path


@dataclass
class Loaded:
    """A binary as the kernel mapped it."""

    binary: Binary
    mapping: Mapping

    def __contains__(self, address):
        return self.mapping.memory_start <= address < self.mapping.memory_limit

    @property
    def bias(self):
        return self.mapping.memory_start - self.binary.segment[1] // PAGE * PAGE

    def locations(self, convention, addresses):
        """From ELF addresses."""
        if convention == "ebpf":
            return self.binary.ebpf(addresses)
        return [Location([], self.bias + address, self.mapping) for address in addresses]


class Recording:
    """`stacks` hold (index into `loaded`, ELF address), for frames in the program's own files."""

    def __init__(self, folder, *binaries):
        sampler = compile_to(folder / "sampler.so", "gcc -O2 -shared -fPIC sampler.c")
        deployed = folder / "deployed"
        deployed.mkdir()
        for binary in binaries:
            os.link(binary.stripped, deployed / binary.name)
        environment = {"LD_PRELOAD": str(sampler), "LD_LIBRARY_PATH": str(deployed)}
        with subprocess.Popen(
            [deployed / binaries[0].name], env=environment, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                rows = []
                while (row := process.stdout.readline()).startswith("stack"):
                    rows.append([int(address, 16) for address in row.split()[1:]])
                assert row == "end\n"
                maps = Path(f"/proc/{process.pid}/maps").read_text()
            finally:
                process.kill()

        self.loaded = [self._find(binary, deployed / binary.name, maps) for binary in binaries]
        # Profilers move a return address back into its call.
        stacks = [[address - (depth > 0) for depth, address in enumerate(row)] for row in rows]
        self.stacks = [
            [(i, at - one.bias) for at in stack for i, one in enumerate(self.loaded) if at in one]
            for stack in stacks
        ]

    @staticmethod
    def _find(binary, path, maps):
        rows = map(str.split, maps.splitlines())
        (row,) = [row for row in rows if row[1] == "r-xp" and row[-1] == str(path)]
        start, limit = (int(number, 16) for number in row[0].split("-"))
        ids = {ID + "gnu": binary.build_id}
        return Loaded(binary, Mapping(str(path), start, limit, int(row[2], 16), ids))

    def profile(self, convention, stacks):
        frames = {frame for stack in stacks for frame in stack}
        located = {}
        for index, loaded in enumerate(self.loaded):
            own = sorted(frame for frame in frames if frame[0] == index)
            locations = loaded.locations(convention, [address for _, address in own])
            located |= zip(own, locations, strict=True)
        samples = [Sample([located[frame] for frame in stack], [1]) for stack in stacks]
        return Profile(samples, resource={"service.name": convention})
