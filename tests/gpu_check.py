"""`python -m tests.gpu_check PAGE PACKAGE...`: the GPU check on the processor, with tiny networks, and as if those
packages were not installed.
"""

import sys
from importlib.machinery import PathFinder
from pathlib import Path


def hide(packages):
    find_spec = PathFinder.find_spec
    PathFinder.find_spec = lambda name, *more: None if name in packages else find_spec(name, *more)


def check(file):
    from torch import nn
    from torchvision.models.resnet import ResNet
    from torchvision.models.segmentation.deeplabv3 import DeepLabHead

    from benchmarks import baseline
    from benchmarks.gpu_check import page
    from benchmarks.gpu_check.checking import PROCESSOR, Scale
    from pipeline.learning import networks

    def replacing(build, name, layer):
        def built():
            setattr(network := build(), name, layer())
            return network

        return built

    def users_network():
        layers = nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        return nn.Sequential(*layers, nn.Linear(8, 2))

    make_layer, networks.ResNetBody.width = ResNet._make_layer, 64
    ResNet._make_layer = lambda self, kind, width, *_, **more: make_layer(self, kind, width // 32, 1, **more)
    baseline.classifier = replacing(baseline.classifier, "fc", lambda: nn.Linear(64, 2))
    baseline.segmenter = replacing(baseline.segmenter, "classifier", lambda: DeepLabHead(64, 1))
    page.MOST_SECONDS = 3600  # No test is timed.
    return page.check_all(PROCESSOR, Scale(2, 2, 1, 64, 0, "test_vit", "test_resnet", users_network), file)


if __name__ == "__main__":
    hide(sys.argv[2:])
    from benchmarks.gpu_check.stand_ins import stand_in_for_missing_packages

    stand_in_for_missing_packages()
    sys.exit(not check(Path(sys.argv[1])))
