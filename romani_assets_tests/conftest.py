import os
import shutil

import pytest
from hypothesis import settings

from romani_assets_tests.support import SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# The suite runs on two workers, whose threads would otherwise compete for the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# The Hub client overflows on a very large timeout from the environment, and its tests would then skip.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Use a temporary cache directory, and shorten the pretraining of the tiny backbone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROMANI_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("ROMANI_TINY_STEPS", "20")
        patch.delenv("ROMANI_STUDY", raising=False)
        patch.delenv("ROMANI_DEBUG", raising=False)
        yield


@pytest.fixture(scope="module")
def placeholder_figures():
    """Skip the rendering of figures in this process, which is a quarter of the time of a small run."""
    from romani_assets_tests.form_transfer.report.factories import skip_figure_rendering

    with skip_figure_rendering():
        yield


@pytest.fixture
def shared_study(tmp_path):
    """Return a function that makes a writable copy of a study in ../shared/studies."""

    def copy_study(name):
        source = SHARED / "studies" / name
        if not source.is_dir():
            pytest.skip(f"the {name} study is not beside the checkout, in ../shared/studies")
        target = tmp_path / name
        shutil.copytree(source, target, copy_function=shutil.copyfile)
        for directory in [target, *target.rglob("*/")]:
            directory.chmod(0o755)
        return target

    return copy_study
