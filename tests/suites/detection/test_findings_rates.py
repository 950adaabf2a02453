"""How often findings are right, on the services of support/services.py."""

from collections import Counter

import pytest

from support import services
from support.model import NOON, SECOND
from support.synthetic import Recording

CASES = {
    "deploy": (services.record_deploy, 0.005, "regression"),
    "leak": (services.record_heaps, 0.01, "leak"),
}


def findings_by_service(db, recording):
    rows = recording.store(db).run("findings", "--to", NOON // SECOND + 3600, "--limit=0", "--format=json")
    found = {}
    for row in rows.json():
        found.setdefault(int(row["service_name"]), []).append((row["kind"], row["function"]))
    return found


@pytest.mark.parametrize("case", CASES)
def test_a_change_is_found_and_named_first(db, seeds, case):
    record, size, kind = CASES[case]
    recording = Recording()
    guilty = {seed: record(recording, seed, size) for seed in seeds}
    found = findings_by_service(db, recording)
    wrong = {s: (guilty[s], found.get(s)) for s in seeds if found.get(s, [0])[0] != (kind, guilty[s])}
    sizes = Counter(len(rows) for rows in found.values())
    print(f"{case}: {len(seeds) - len(wrong)} of {len(seeds)} named first, {sizes[1]} alone; {wrong}")
    assert len(wrong) <= 0.05 * len(seeds)


@pytest.mark.parametrize("case", CASES)
def test_no_change_gives_no_finding(db, seeds, case):
    recording = Recording()
    for seed in seeds:
        CASES[case][0](recording, seed, 0)
    found = findings_by_service(db, recording)
    print(f"{case}: {len(found)} of {len(seeds)} with a false finding; {found}")
    assert len(found) <= 0.01 * len(seeds)
