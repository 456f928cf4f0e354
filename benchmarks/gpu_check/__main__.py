"""`make gpu-check [DEVICE=cuda:1]`. It downloads nothing, and reads no photograph."""

import argparse
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from benchmarks.gpu_check.stand_ins import stand_in_for_missing_packages

PAGE = Path("artifacts/gpu-check.txt")
NEEDED = {"torch": "torch", "torchvision": "torchvision", "numpy": "numpy", "scipy": "scipy", "PIL": "pillow"}
NEEDED |= {"cv2": "opencv-python-headless", "safetensors": "safetensors"}
FAILED, BAD_INPUT = 1, 2


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check")
    parser.add_argument("--device", default="auto", help="auto, cuda, cuda:N, mps, or cpu to try the checks themselves")
    device = parser.parse_args(arguments).device
    if missing := [package for module, package in NEEDED.items() if not find_spec(module)]:
        print(f"{sys.executable} lacks packages that the check needs. Install them: pip install {' '.join(missing)}")
        return BAD_INPUT
    os.environ["HF_HUB_OFFLINE"] = "1"
    stand_in_for_missing_packages()

    import torch

    from pipeline.core.problems import InputError
    from pipeline.learning.compute import choose_compute

    try:
        compute = choose_compute(device)
    except InputError as error:
        print(error)
        return BAD_INPUT
    if device == "auto" and not compute.on_gpu:
        build = "built without CUDA" if torch.version.cuda is None else f"built for CUDA {torch.version.cuda}"
        print(f"torch {torch.__version__}, {build}, finds no GPU here, so nothing was checked.", *compute.notices)
        return 0

    from benchmarks.gpu_check.checking import Scale
    from benchmarks.gpu_check.page import check_all

    return 0 if check_all(compute, Scale.for_device(compute), PAGE) else FAILED


if __name__ == "__main__":
    sys.exit(main())
