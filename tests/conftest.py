import gc
import os
import runpy
import shutil
import sys
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from fundusgap import cli
from pipeline.core.memory import reuse_freed_memory
from pipeline.store.reader import locate_run
from tests.tiny import run_command, tiny_resnet

ROOT = Path(__file__).parents[1]
# Workers take whole files in this order, so that they end together. The first one builds the demo that others wait for.
SLOWEST_FIRST = (
    "tests/pipeline/workflows/test_run.py",
    "tests/test_manual.py",
    "tests/dashboard/",
    "tests/pipeline/workflows/",
    "tests/fundusgap/",
    "tests/pipeline/learning/",
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
reuse_freed_memory()
gc.disable()  # until the tests are collected


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [not item.nodeid.startswith(start) for start in SLOWEST_FIRST])
    gc.freeze()  # Or each full collection would walk the objects of all the libraries that are now imported.
    gc.enable()


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def fundusgap(monkeypatch, capsys):
    """The command, in this process. A traceback fails the test."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["fundusgap", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return Outcome(ended.value.code, *capsys.readouterr())

    return call


@pytest.fixture
def tiny():
    with tiny_resnet() as weights:
        yield weights


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """Gives the named folder, which `build` fills from within, once for all of pytest's workers. Do not change it."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def built(name, build):
        folder, finished = shared / name, shared / f"{name}.finished"
        with FileLock(shared / f"{name}.lock"):
            if not finished.exists():
                folder.mkdir(exist_ok=True)
                with chdir(folder):
                    build(folder)
                finished.touch()
        return folder

    return built


@pytest.fixture(scope="session")
def smoke_run(built_once):
    """The demo, trained and published outside the checkout."""
    return locate_run(built_once("smoke", lambda _: run_command("run", "--profile", "smoke")) / "artifacts" / "demo")


@pytest.fixture(scope="session")
def validated_run(built_once):
    from tests.dashboard.runs import validated

    return locate_run(built_once("validated", lambda folder: validated(folder / "out", folder)) / "out")


@pytest.fixture
def run_example(built_once):
    """Writes to the working folder what a script of examples/ writes."""

    def run(script):
        written = built_once(Path(script).stem, lambda _: runpy.run_path(str(ROOT / script)))
        shutil.copytree(written, ".", dirs_exist_ok=True)

    return run


@pytest.fixture(scope="session")
def resnet(tmp_path_factory):
    """The file of the pretrained weights that trials start from."""
    from pipeline.config.settings import WeightSettings
    from pipeline.learning.pretrained import pretrained_resnet
    from pipeline.learning.weights import save_weights

    file = tmp_path_factory.mktemp("weights") / "resnet.safetensors"
    save_weights(pretrained_resnet(WeightSettings().backbone, file).state, file)
    return file
