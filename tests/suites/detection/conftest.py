import os

import pytest


@pytest.fixture
def seeds():
    """Seeds below 2,000 are for tuning, and these are for the reported rates."""
    first = int(os.environ.get("FIRST_SEED", "2000"))
    return range(first, first + int(os.environ.get("SEEDS", "100")))
