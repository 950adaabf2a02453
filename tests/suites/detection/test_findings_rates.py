"""How often findings are right, on the services of support/services.py."""

from collections import Counter

import pytest

from support import services
from support.model import NOON, SECOND
from support.product import Database
from support.synthetic import Recording

CASES = {
    "deploy": (services.record_deploy, 0.005, "regression"),
    "leak": (services.record_heaps, 0.01, "leak"),
}


def findings_by_service(folder, seeds, record, size):
    """What is guilty in each service, and what was found. Small stores keep each command short."""
    guilty, found = {}, {}
    for first in range(0, len(seeds), 5):
        recording = Recording()
        guilty |= {seed: record(recording, seed, size) for seed in seeds[first : first + 5]}
        db = recording.store(Database(folder / f"{first}.db"))
        for row in db.run("findings", "--to", NOON // SECOND + 7200, "--format=json").json():
            found.setdefault(int(row["service_name"]), []).append((row["kind"], row["function"]))
    return guilty, found


@pytest.mark.parametrize("case", CASES)
def test_a_change_is_found_and_named_first(tmp_path, seeds, case):
    record, size, kind = CASES[case]
    guilty, found = findings_by_service(tmp_path, seeds, record, size)
    wrong = {
        s: (guilty[s], found.get(s)) for s in seeds if found.get(s, [0])[0] != (kind, guilty[s])
    }
    sizes = Counter(len(rows) for rows in found.values())
    print(
        f"{case}: {len(seeds) - len(wrong)} of {len(seeds)} named first, {sizes[1]} alone; {wrong}"
    )
    assert len(wrong) <= 0.05 * len(seeds)


UNCHANGED = {name: case[0] for name, case in CASES.items()}
UNCHANGED["sampling"] = services.record_sampling_change


@pytest.mark.parametrize("case", UNCHANGED)
def test_no_change_gives_no_finding(tmp_path, seeds, case):
    _, found = findings_by_service(tmp_path, seeds, UNCHANGED[case], 0)
    print(f"{case}: {len(found)} of {len(seeds)} with a false finding; {found}")
    assert len(found) <= 0.01 * len(seeds)
