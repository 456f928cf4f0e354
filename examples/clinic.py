"""Writes the inputs of the manual's examples to artifacts/clinic. All are synthetic, and say so in a column `data`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torchvision import transforms

from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import STUDIO, photograph

FOLDER = Path("artifacts/clinic")
PATIENTS = 30
random = np.random.default_rng(0)


def draw(folder: str, id_format: str, tessellation_of_glaucoma: float) -> Iterator[dict[str, object]]:
    """Both eyes of each patient, and a row for each photograph."""
    (FOLDER / folder).mkdir(parents=True, exist_ok=True)
    for number in range(1, PATIENTS + 1):
        patient, age = id_format.format(number), random.integers(45, 85)
        for eye in ("OD", "OS"):
            glaucoma = number % 2 == 0 and random.random() < 0.8
            cup_ratio, name = random.normal(0.65 if glaucoma else 0.4, 0.08), f"{patient}_{eye}_synthetic.jpg"
            drawn = paint_eye(cup_ratio, glaucoma, 0.3, random, tessellation_of_glaucoma * glaucoma)
            pixels = photograph(drawn, eye == "OS", STUDIO, random).pixels
            Image.fromarray(pixels).save(FOLDER / folder / name, quality=92)
            yield {"image": name, "patient": patient, "eye": eye, "label": glaucoma, "age": age}


def write(name: str, columns: dict[str, object]) -> None:
    pd.DataFrame(columns).assign(data="synthetic").to_csv(FOLDER / name, index=False)


class PaleArea(torch.nn.Module):
    """It calls glaucoma where much of the picture is as pale as a cup. Its input has ImageNet's mean and std."""

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        blue = pictures[:, 2] * 0.225 + 0.406
        return 1000 * torch.sigmoid(40 * (blue - 0.42)).mean(dim=(1, 2))[:, None] - 4


# The clinic's diagnoses, in two usual forms: a row for each patient, and a row for each photograph.
clinic = pd.DataFrame(draw("photos", "{:03d}", 0))
eyes = clinic.pivot(index="patient", columns="eye", values="label").replace({True: "yes", False: "no"})
ages = clinic.groupby("patient")["age"].first()
write("diagnoses.csv", {"Patient ID": eyes.index, "Age": ages, "Glaucoma OD": eyes["OD"], "Glaucoma OS": eyes["OS"]})
write(
    "export.csv",
    {
        "Photo file": clinic["image"],
        "MRN": clinic["patient"],
        "Laterality": clinic["eye"],
        "ICD-10": np.where(clinic["label"], "H40.11", "H25.1"),
    },
)

# A public set with a shortcut: only its glaucomatous eyes are tessellated.
public = pd.DataFrame(draw("public", "P{}", 0.6))
write("public/manifest.csv", dict(public[["image", "patient", "eye", "label"]]))

# A vendor's model, and the scores that its developer's own code gives on six photographs.
model = PaleArea().eval()
torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), FOLDER / "vendor.onnx", external_data=False, verbose=False)
normalise = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
preprocess = transforms.Compose([transforms.Resize((224, 224)), transforms.ToTensor(), normalise])
inputs = torch.stack([preprocess(Image.open(FOLDER / "photos" / name)) for name in clinic["image"][:6]])
write("expected.csv", {"image": clinic["image"][:6], "score": model(inputs).sigmoid().flatten().tolist()})

for drafted in ("vendor.toml", "study.toml"):  # `init` never writes over a file, and each example starts with it.
    (FOLDER / drafted).unlink(missing_ok=True)
print(f"Wrote synthetic photographs, tables and a model to {FOLDER}")
