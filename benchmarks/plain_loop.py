"""`python -m benchmarks.plain_loop MANIFEST MODEL SCORES`: what a competent researcher would write to score an archive.

It reads each photograph, finds its disc with the same finder in plain PyTorch, crops it alike, and scores it. torch and
ONNX Runtime keep their defaults, and so use every core. It checks nothing, and keeps only the scores.
"""

import csv
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from torchvision import models, transforms

from pipeline.config.settings import CropSettings
from pipeline.imaging.discs import crop_window, enclosing_circle
from pipeline.imaging.windows import cut, lit_window
from pipeline.learning.compute import choose_compute
from pipeline.learning.disc_finding import find_discs
from pipeline.learning.finder import FINDER_FILE
from pipeline.learning.weights import load_segmenter

SIZE, MEAN, STD = 224, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
STARTED, ENDED = "The loop starts", "The loop has ended"
_FEED = transforms.Compose([transforms.Resize((SIZE, SIZE)), transforms.ToTensor(), transforms.Normalize(MEAN, STD)])


def load_model(file: Path) -> Callable[[torch.Tensor], torch.Tensor]:
    if file.suffix == ".onnx":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Or it would slow the finder.
        session = onnxruntime.InferenceSession(file, options)
        return lambda pictures: torch.tensor(session.run(None, {"pictures": pictures.numpy()})[0])
    network = models.resnet50(num_classes=2).eval()
    network.load_state_dict(load_file(file))
    return network


@torch.no_grad()
def main(manifest: Path, model_file: Path, scores_file: Path) -> None:
    model, finder, processor = load_model(model_file), load_segmenter(FINDER_FILE), choose_compute("cpu", "float32")
    scores = []
    print(STARTED)
    for row in csv.DictReader(manifest.read_text("utf-8").splitlines()):
        pixels = np.asarray(Image.open(manifest.parent / row["image"]).convert("RGB"))
        (outline,) = find_discs(finder, [(pixels, False)], processor, careful=False)
        disc = outline and enclosing_circle(outline.mask(pixels.shape))
        window = crop_window(disc, CropSettings()) if disc else lit_window(pixels)
        crop = Image.fromarray(cut(pixels, window, window.side))
        scores.append(model(_FEED(crop)[None]).softmax(dim=1)[0, 1].item())
    np.savetxt(scores_file, scores)
    print(ENDED)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
