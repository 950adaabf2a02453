"""What a power cut leaves of the files, given the trace that the shim's VFS recorded."""

import struct
from collections import defaultdict
from pathlib import Path

SECTOR = 4096
_HEADER = struct.Struct("4q")


class Disk:
    """Holds, for each file, what is synced and the changes made since."""

    def __init__(self, trace, honest=True):
        """A disk that is not `honest` ignores syncs."""
        self.trace, self.honest = trace.read_bytes(), honest
        self.position = 0
        self.synced, self.unsynced = defaultdict(bytearray), defaultdict(list)

    def step(self):
        """Plays the next event. Returns False at the end of the trace."""
        start = self.position + _HEADER.size
        if start > len(self.trace):
            return False
        event, offset, path_size, size = _HEADER.unpack_from(self.trace, self.position)
        if start + path_size + size > len(self.trace):
            return False
        name = Path(self.trace[start : start + path_size].decode()).name
        self.position = start + path_size + size
        match chr(event):
            case "w":
                data = self.trace[start + path_size : self.position]
                self.unsynced[name] += _sectors(offset, data)
            case "t":
                self.unsynced[name].append((offset, None))
            case "s" if self.honest:
                _apply(self.synced[name], self.unsynced.pop(name, []))
            case "d":
                self.synced.pop(name, None)
                self.unsynced.pop(name, None)
        return True

    def cut_power(self, folder, survives):
        """Writes the files into `folder`. `survives()` decides on each unsynced sector."""
        for name in self.synced.keys() | self.unsynced.keys():
            content = bytearray(self.synced[name])
            _apply(content, [change for change in self.unsynced[name] if survives()])
            (folder / name).write_bytes(content)


def _sectors(offset, data):
    ends = [*range(SECTOR - offset % SECTOR, len(data), SECTOR), len(data)]
    return [(offset + at, data[at:end]) for at, end in zip([0, *ends], ends, strict=False)]


def _apply(content, changes):
    for offset, data in changes:
        content.extend(bytes(max(offset - len(content), 0)))
        if data is None:
            del content[offset:]
        else:
            content[offset : offset + len(data)] = data
