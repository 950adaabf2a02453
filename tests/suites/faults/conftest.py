import pytest

pytest.register_assert_rewrite("workload")

from shim import Shim  # noqa: E402


@pytest.fixture
def shim(tmp_path_factory, serve):
    """Asks for `serve`, so that it lets go of the servers before they are stopped."""
    shim = Shim.create(tmp_path_factory.mktemp("shim") / "control")
    yield shim
    shim.disarm()
    shim.hold_syncs = 0
