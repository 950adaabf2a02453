"""The test's side of the preloaded library in shim/."""

import ctypes
import mmap
import os

READ, WRITE, SYNC, ALLOCATION = range(4)


class Shim(ctypes.Structure):
    """`struct control` of shim/control.h. A program started with `env` shares it."""

    _fields_ = (
        ("countdown", ctypes.c_int64 * 4),
        ("seen", ctypes.c_int64 * 4),
        ("failures", ctypes.c_int64),
        ("lasting", ctypes.c_int64),
        ("fatal", ctypes.c_int64),
        ("disk_full", ctypes.c_int64),
        ("hold_syncs", ctypes.c_int64),
        ("syncs_held", ctypes.c_int64),
        ("sync_delay", ctypes.c_int64),
        ("free_bytes", ctypes.c_int64),
        ("clock_shift", ctypes.c_int64),
        ("time_passed", ctypes.c_int64),
    )

    @classmethod
    def create(cls, path):
        path.write_bytes(bytes(ctypes.sizeof(cls)))
        with path.open("r+b") as file:
            shim = cls.from_buffer(mmap.mmap(file.fileno(), 0))
        shim.env = {"LD_PRELOAD": os.environ["FAULTS_SHIM"], "FAULTS_CONTROL": path}
        return shim

    def disarm(self):
        """Returns whether anything has failed since the last call."""
        self.countdown[:] = [0] * 4
        failed, self.failures = self.failures > 0, 0
        return failed
