import os

import pytest


@pytest.fixture
def seeds():
    """Seeds below 3,000 are for tuning, and these are for the reported rates."""
    first = int(os.environ.get("FIRST_SEED", "3000"))
    return range(first, first + int(os.environ.get("SEEDS", "100")))
