"""The built-in finder on a study's photographs: its speed, its discs against their masks, and spoilt copies."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

import fundusgap
from benchmarks.timing import Tables, timed
from pipeline.core.arrays import Pixels
from pipeline.core.problems import Findings
from pipeline.imaging.discs import enclosing_circle
from pipeline.imaging.reading import read_mask, read_photograph
from pipeline.imaging.windows import Circle
from pipeline.intake.data import Data, read_data
from pipeline.stats.overlap import overlap
from pipeline.study.photographs import Photograph

MOST_SPOILT = 30


def _beside_disc(pixels: Pixels, disc: Circle) -> Pixels:
    left, right = pixels[:, : max(0, round(disc.x - 1.5 * disc.radius))], pixels[:, round(disc.x + 1.5 * disc.radius) :]
    return max(left, right, key=np.size)


SPOILT: dict[str, Callable[[Pixels, Circle], Pixels]] = {
    "blurred by a tenth of the disc's radius": lambda pixels, disc: cv2.GaussianBlur(pixels, (0, 0), disc.radius / 10),
    "a veil with 80% of the light": lambda pixels, _: 0.2 * pixels + 0.8 * cv2.blur(pixels, (len(pixels) // 2,) * 2),
    "an eighth as bright": lambda pixels, _: pixels // 8,
    "four times as bright": lambda pixels, _: (4.0 * pixels).clip(0, 255),
    "the disc out of the frame": _beside_disc,
}


def measure(study: Path | None) -> Tables:
    if study is None:
        raise SystemExit("The discs benchmark needs STUDY=study.toml.")
    photographs = list(read_data(Data([str(study)]), Findings()).photographs.values())
    masked = [each for each in photographs if each.disc_mask and not each.cropped]
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        took = timed("discs", study, "--out", out)
        rows = pd.read_csv(out / "discs.csv")
        rows["iou"] = [_iou(each, out, mask) for each, mask in zip(photographs, rows["disc_mask"], strict=True)]
        spoilt = [_spoilt(name, masked[:: len(masked) // MOST_SPOILT + 1], out) for name in SPOILT if masked]
    groups = rows["source"] + (", myopia: " + rows["myopia"]).fillna("") if "myopia" in rows else rows["source"]
    return {
        "Files to masks": [{"photographs": len(rows), "a second": round(len(rows) / took["seconds"], 1)} | took],
        "Discs": [{"source": name} | _counts(own) for name, own in rows.groupby(groups)],
    } | ({"Spoilt copies": spoilt} if spoilt else {})


def _iou(photograph: Photograph, out: Path, mask: object) -> float:
    if photograph.disc_mask is None:
        return np.nan
    truth = read_mask(photograph.disc_mask, photograph.file)
    found = Image.open(out / mask).resize(truth.shape[::-1]) if isinstance(mask, str) else np.zeros_like(truth)
    return overlap(truth, np.asarray(found)).iou


def _counts(rows: pd.DataFrame) -> dict[str, object]:
    found, right = rows["disc"] == "found", rows["iou"] > 0.5
    counts = {"photographs": len(rows), "called found": int(found.sum()), "ungradable": int((~rows["gradable"]).sum())}
    against = {
        "IoU": round(rows["iou"].mean(), 3),
        "above 0.5": int(right.sum()),
        "of those found": int((found & right).sum()),
    }
    return counts | (against if rows["iou"].notna().any() else dict.fromkeys(against, "–"))


def _spoilt(name: str, photographs: list[Photograph], scratch: Path) -> dict[str, object]:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for number, each in enumerate(photographs):
        disc = enclosing_circle(read_mask(each.disc_mask, each.file))
        Image.fromarray(SPOILT[name](read_photograph(each.file), disc).astype(np.uint8)).save(folder / f"{number}.jpg")
    rows = fundusgap.discs(folder, folder / "out", quiet=True)
    return {"change": name, "photographs": len(rows), "ungradable": int((~rows["gradable"]).sum())}
