import os
import sys
from pathlib import Path

import pytest

os.environ["MPLBACKEND"] = "agg"
ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def shared():
    """Reference material that lies beside the checkout and is not ours to distribute."""
    folder = ROOT.parent / "shared"
    if not (folder / "formats").is_dir():
        reason = "needs other people's generator files, expected in ../shared/formats"
        (pytest.fail if os.environ.get("MHOU_REQUIRE_SHARED") else pytest.skip)(reason)
    return folder


@pytest.fixture(scope="session")
def formats(shared):
    return shared / "formats"


@pytest.fixture(scope="session")
def example_data():
    return ROOT / "examples" / "data"


@pytest.fixture(scope="session")
def test_data():
    return ROOT / "tests" / "data"
