"""A ResNet of a hundredth the size, with random weights, in place of ResNet-50.

`python -m tests.tiny ARGUMENTS` is the command with that network.
"""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

COMMAND = sys.executable, "-m", "tests.tiny"
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
FEATURES = 256


@contextmanager
def tiny_resnet():
    import torch
    from safetensors.torch import save_file

    from pipeline.config.settings import ClassifierRecipe, WeightSettings
    from pipeline.learning import cluster, networks, pretrained

    body, download = networks.ResNetBody, pretrained.hf_hub_download
    make_layer = body._make_layer

    def _work(*arguments):
        """On a Ray worker, which has imported the real network."""
        from pipeline.learning import cluster
        from tests.tiny import tiny_resnet

        real = cluster._work
        with tiny_resnet():
            return real(*arguments)

    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setattr(
            body, "_make_layer", lambda self, kind, width, _, **more: make_layer(self, kind, width // 8, 1, **more)
        )
        patch.setattr(body, "width", FEATURES)
        file = Path(folder, "model.safetensors")
        with torch.random.fork_rng():
            torch.manual_seed(0)
            save_file(body(ClassifierRecipe()).state_dict(), file)
        default = WeightSettings().backbone
        patch.setattr(
            pretrained, "hf_hub_download", lambda name, *more: file if name == default else download(name, *more)
        )
        patch.setattr(cluster, "_work", _work)
        yield file


def run_command(*arguments):
    """In this process, which has torch loaded already. It must succeed."""
    from fundusgap.cli import app

    with tiny_resnet():
        assert not app(list(map(str, arguments)), standalone_mode=False)


if __name__ == "__main__":
    from fundusgap.cli import main

    with tiny_resnet():
        main()
