import os
import sys
from contextlib import chdir
from dataclasses import dataclass

import pytest
from filelock import FileLock
from hypothesis import settings

from fundusgap import cli
from pipeline.core.memory import reuse_freed_memory
from pipeline.store.reader import locate_run
from tests.tiny import run_command, tiny_resnet

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
reuse_freed_memory()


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
def smoke_run(tmp_path_factory):
    """The demo, trained and published outside the checkout, once for all of pytest's workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "smoke"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"), chdir(folder):
        if not (folder / "artifacts/demo/latest").exists():
            run_command("run", "--profile", "smoke")
    return locate_run(folder / "artifacts" / "demo")


@pytest.fixture(scope="session")
def resnet(tmp_path_factory):
    """The file of the pretrained weights that trials start from."""
    from pipeline.config.settings import WeightSettings
    from pipeline.learning.pretrained import pretrained_resnet
    from pipeline.learning.weights import save_weights

    file = tmp_path_factory.mktemp("weights") / "resnet.safetensors"
    save_weights(pretrained_resnet(WeightSettings().backbone, file).state, file)
    return file
