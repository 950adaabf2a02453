"""The gate's false failures and catches, on the programs of support/noisy.py."""

import pytest

from support import noisy
from support.answers import Store


@pytest.mark.parametrize("shape", ["runs", "canary"])
def test_rates(server, seeds, shape):
    recording, guilty = noisy.trials(seeds, shape)
    outcomes = noisy.count_outcomes(Store(server).load(*recording.requests()), guilty)
    print(f"{shape}, of {len(seeds)}: {dict(outcomes)}")
    assert outcomes["false"] <= 0.01 * len(seeds)
    assert outcomes["caught"] >= 0.95 * len(seeds)
