"""Writes what a clinic would bring to `fundusgap validate`: photographs, a sheet and a model. All are synthetic."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image

from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import STUDIO, photograph

folder, random, rows = Path("artifacts/clinic"), np.random.default_rng(0), []
(folder / "photos").mkdir(parents=True, exist_ok=True)
for patient in range(1, 31):
    rows.append({"Patient ID": patient, "Age": random.integers(45, 85)})
    for eye in ("OD", "OS"):
        glaucoma = patient % 2 == 0 and random.random() < 0.8
        rows[-1][f"Glaucoma {eye}"] = "yes" if glaucoma else "no"
        drawn = paint_eye(random.normal(0.65 if glaucoma else 0.4, 0.08), glaucoma, 0.3, random)
        pixels = photograph(drawn, eye == "OS", STUDIO, random).pixels
        Image.fromarray(pixels).save(folder / "photos" / f"{patient:03d}_{eye}_synthetic.jpg", quality=92)
pd.DataFrame(rows).to_csv(folder / "diagnoses.csv", index=False)


class PaleArea(torch.nn.Module):
    """It calls glaucoma where much of the picture is as pale as a cup. Its input has ImageNet's mean and std."""

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        blue = pictures[:, 2] * 0.225 + 0.406
        return 1000 * torch.sigmoid(40 * (blue - 0.42)).mean(dim=(1, 2))[:, None] - 4


example = (torch.zeros(1, 3, 224, 224),)
torch.onnx.export(PaleArea().eval(), example, folder / "vendor.onnx", external_data=False, verbose=False)
print(f"Wrote synthetic photographs, diagnoses and a model to {folder}")
