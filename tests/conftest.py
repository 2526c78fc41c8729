import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]


def pytest_collection_modifyitems(items):
    """The top folder's files take longest, and a worker that began one last would finish alone."""
    items.sort(key=lambda item: len(item.path.parts))


def missing(what):
    """Skip on a developer's machine, and fail in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or missing(f"the program {name}")


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    return folder if folder.is_dir() else missing("the public data files in ../shared/data")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["GOSSIPGUARD_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module", autouse=True)
def no_plugins_of_other_tests():
    """Loading a plug-in puts its folder on the path, and many tests call theirs `mine.py`."""
    before = list(sys.path)
    yield
    sys.path[:] = before
    sys.modules.pop("mine", None)
