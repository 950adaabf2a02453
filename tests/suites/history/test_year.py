"""Size and memory level off, and the dictionary is collected, however long history is kept up."""

import mmap
import os
import re
import struct
import time
from dataclasses import dataclass
from pathlib import Path

from support import otlp
from support.answers import Store
from support.model import SECOND, cpu_profile
from support.product import wait_until
from support.summaries import DAY, HOUR, expired, generate, status, summarized

DAYS, HISTORY_DAYS, RETENTION_DAYS = 420, 220, 2
LOOK_EVERY = 20
EVENTS = 40
WHOLE_DAYS, MONTHS = 4, 6  # the levels of such blocks
A_DAY = 8 * EVENTS * SECOND // 20  # of CPU time, from one request of eight processes


class Clock:
    def __init__(self, path):
        path.write_bytes(bytes(8))
        with path.open("r+b") as file:
            self.memory = mmap.mmap(file.fileno(), 8)
        self.environment = {"LD_PRELOAD": os.environ["CLOCK_SHIM"], "CLOCK_OFFSET": path}

    def set_days_ahead(self, days):
        self.memory[:] = struct.pack("q", days * DAY)


@dataclass
class Look:
    used_bytes: int
    resident_bytes: int
    locations: int
    resources: int


def is_settled(server, db, now):
    found = status(server)
    oldest = db.value("SELECT min(time_unix_nano) FROM history") or now
    return (
        found["profiles"] <= 8 * (RETENTION_DAYS + 1)
        and not found["unsummarized_samples"]
        and oldest > now - (HISTORY_DAYS + 2) * DAY
    )


def look(server, db):
    found, process = status(server), Path(f"/proc/{server.process.pid}/status").read_text()
    return Look(
        db.value("PRAGMA page_count") * db.value("PRAGMA page_size") - found["unused_bytes"],
        int(re.search(r"VmRSS:\s*(\d+) kB", process)[1]) * 1024,
        db.count("_locations"),
        found["resources"],
    )


def test_a_year_of_daily_deploys(db, serve, tmp_path):
    clock, began = Clock(tmp_path / "offset"), time.time_ns() - 2 * HOUR
    limits = ["--retention", f"{RETENTION_DAYS}d", "--history", f"{HISTORY_DAYS}d"]
    # Caches fill their share of the memory slowly, so it is small.
    server = serve(*limits, "--memory", "192MiB", env=clock.environment)
    store, looks = Store(server), {}
    fleet = {"senders": 1, "services": 1, "events": EVENTS, "deploy_every": DAY // SECOND}
    for day in range(1, DAYS + 1):
        clock.set_days_ahead(day)
        now = began + day * DAY
        server.store(*otlp.unframe(generate(now, 5, **fleet)))
        if day % LOOK_EVERY:
            continue
        wait_until(lambda now=now: is_settled(server, db, now), f"upkeep on day {day}")
        days = min(day, HISTORY_DAYS - 2)
        answer = store.ask("top", start=now - days * DAY + 12 * HOUR)
        assert answer["history"] and answer["total"] == days * A_DAY
        looks[day] = look(server, db)
        print(day, looks[day])

    full, last = looks[HISTORY_DAYS + 2 * LOOK_EVERY], looks[DAYS]
    early = [each for day, each in looks.items() if day <= HISTORY_DAYS + 2 * LOOK_EVERY]
    assert last.used_bytes < 1.35 * full.used_bytes  # merges may lag; growth would give 1.6
    assert last.resident_bytes < 1.3 * max(each.resident_bytes for each in early)
    # Every day brings eight new processes, and new locations.
    assert last.resources < 8 * (HISTORY_DAYS + 2 * LOOK_EVERY)
    assert looks[LOOK_EVERY].locations * 5 < last.locations < 1.2 * full.locations
    coarsest = "SELECT max(level) FROM _summary_blocks WHERE parent >= 0 AND NOT has_children"
    wait_until(lambda: db.value(coarsest) == MONTHS, "the oldest history to be kept by the month")
    assert "error" not in server.log
    server.stop()
    db.run("check")


def test_a_day_that_expires_bit_by_bit_is_at_last_kept_whole(db, serve, tmp_path):
    """Its first hours must not be merged into their month, where they would stay as they are."""
    clock, month = Clock(tmp_path / "offset"), (time.time_ns() // (30 * DAY) - 3) * 30 * DAY
    server = serve("--retention", "36h", "--history", "365d", env=clock.environment)
    last_day = month + 26 * DAY
    times = [month + n * 5 * DAY for n in range(5)] + [last_day + n * 7 * HOUR for n in range(3)]
    Store(server).load([cpu_profile(time=each) for each in times])
    summarized(server)
    clock.set_days_ahead(1)
    Store(server).load([cpu_profile(time=last_day + 22 * HOUR)])
    summarized(server)
    clock.set_days_ahead(2)
    wait_until(lambda: status(server)["profiles"] == 1, "the first hours to expire")
    time.sleep(1)  # for a merge that should not happen
    clock.set_days_ahead(3)
    expired(server)

    finest = (
        "SELECT min(level), count(*) FROM _summary_blocks WHERE parent >= 0 AND NOT has_children"
    )
    wait_until(lambda: db.value(f"SELECT (({finest}) = ({WHOLE_DAYS}, 6))"), "whole days")
