"""`validate` with a ResNet-50 at 224 px on a study's whole photographs, and its scoring beside a plain loop.

The network has ImageNet's weights and a random last layer, so only the times and the agreement mean anything.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from torchvision import transforms

from benchmarks.timing import WITHOUT_BF16, Tables, timed
from pipeline.config.model_file import read_model_file
from pipeline.core.memory import reuse_freed_memory
from pipeline.core.problems import Findings
from pipeline.imaging.reading import read_photograph
from pipeline.imaging.regions import Region
from pipeline.intake.data import Data, read_data
from pipeline.learning.compute import choose_compute
from pipeline.learning.predictor import Picture
from pipeline.learning.supplied.loading import load_supplied

LOOPED = 96
_MEAN, _STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
_FEEDING = f'view = "full"\nsize = 224\nmean = {_MEAN}\nstd = {_STD}\npositive = 1\n'
_PLAIN = transforms.Compose([transforms.Resize((224, 224)), transforms.ToTensor(), transforms.Normalize(_MEAN, _STD)])


def measure(study: Path | None) -> Tables:
    if study is None:
        raise SystemExit("The validate benchmark needs STUDY=manifest.csv, or a study file.")
    files = [each.file for each in read_data(Data([str(study)]), Findings()).photographs.values()]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        networks = _write_models(folder)
        plain = {name: _looped(network, files[:LOOPED]) for name, network in networks.items()}
        reuse_freed_memory()
        loops = [_beside(folder / f"{name}.toml", files[:LOOPED], *plain[name]) for name in networks]
        print(loops, flush=True)
        whole = timed("validate", study, "--model", folder / "onnx.toml", "--out", folder / "out", command=WITHOUT_BF16)
    return {"From files to results, as ONNX": [{"photographs": len(files)} | whole], "Scoring alone": loops}


def _write_models(folder: Path) -> dict[str, Callable[[torch.Tensor], torch.Tensor]]:
    torch.manual_seed(0)
    network = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=2).eval()
    save_file(network.state_dict(), folder / "m.safetensors")
    free = ({0: torch.export.Dim("batch")},)
    torch.onnx.export(network, (torch.zeros(2, 3, 224, 224),), folder / "m.onnx", dynamic_shapes=free, verbose=False)
    (folder / "onnx.toml").write_text(f'file = "m.onnx"\n{_FEEDING}', encoding="utf-8")
    (folder / "timm.toml").write_text(
        f'file = "m.safetensors"\narchitecture = "resnet50"\n{_FEEDING}', encoding="utf-8"
    )
    session = onnxruntime.InferenceSession(folder / "m.onnx")
    return {"onnx": lambda x: torch.tensor(session.run(None, {"x": x.numpy()})[0]), "timm": network}


@torch.no_grad()
def _looped(network: Callable[[torch.Tensor], torch.Tensor], files: list[Path]) -> tuple[list[float], float]:
    started = time.perf_counter()
    scores = [network(_PLAIN(Image.open(file).convert("RGB"))[None]).softmax(dim=1)[0, 1].item() for file in files]
    return scores, time.perf_counter() - started


def _beside(path: Path, files: list[Path], expected: list[float], seconds: float) -> dict[str, object]:
    model = load_supplied(path, read_model_file(path), choose_compute("cpu", "float32"))
    pictures = [Picture("", "", "", None, lambda *_, file=file: Region(read_photograph(file), None)) for file in files]
    started = time.perf_counter()
    scores = [each.score for each in model.predict(pictures)]
    ours = time.perf_counter() - started
    rates = {"plain, a second": round(len(files) / seconds, 1), "ours": round(len(files) / ours, 1)}
    apart = f"{np.abs(np.subtract(scores, expected)).max():.0e}"
    return (
        {"form": path.stem + ", with Grad-CAM" * model.mapped}
        | rates
        | {"speed-up": round(seconds / ours, 2), "apart": apart}
    )
