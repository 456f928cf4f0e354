"""Small pictures, tables and studies for tests."""

import zlib

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from pipeline.core.problems import Findings
from pipeline.core.progress import Progress
from pipeline.intake.data import Data
from pipeline.intake.purposes.training import Training
from pipeline.workflows.check import check

TINY = (
    "profile = 'smoke'",
    "settings.classification = { steps = 2, batch_size = 4 }",
    "settings.segmentation = { steps = 2, batch_size = 2 }",
)


def circle(shape=(48, 64), x=40, y=20, radius=10):
    rows, columns = np.indices(shape)
    return np.hypot(columns - x, rows - y) <= radius


def speckles(name, shape=(48, 64)):
    """Unlike any other name's, so that it is no copy."""
    return np.random.default_rng(zlib.crc32(str(name).encode())).integers(60, 200, (*shape, 3), np.uint8)


def save(path, pixels=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = speckles(path.parts[-3:]) if pixels is None else pixels
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def workbook(path, rows):
    from openpyxl import Workbook

    book = Workbook()
    for row in rows:
        book.active.append(row)
    path.parent.mkdir(parents=True, exist_ok=True)
    book.save(path)
    return path


def dicom(path, pixels, photometric="RGB", bits=8, **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID = uid.OphthalmicPhotography8BitImageStorage
    dataset.set_pixel_data(pixels, photometric, bits)
    dataset.update(tags)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def cohort(folder, patients=20, masks=False, **columns):
    """Two photographs a patient; odd patients have glaucoma. Each keyword is a column, from the patient's number."""
    lines = [",".join(["image", "patient", "label", *["disc_mask"] * masks, *columns])]
    if masks:
        save(folder / "disc.png", circle())
    for patient in range(patients):
        for eye in "rl":
            save(folder / f"{patient}{eye}.png")
            cells = [f"{patient}{eye}.png", f"p{patient}", "glaucoma" if patient % 2 else "normal"]
            lines.append(",".join([*cells, *["disc.png"] * masks, *(str(of(patient)) for of in columns.values())]))
    return write(folder / "manifest.csv", *lines)


def checked(folder, *lines):
    """The study with these lines, and its errors and warnings as text."""
    findings = Findings()
    training = Training(Data([str(write(folder / "study.toml", *lines))]), folder / "no results")
    study, _ = check(training, findings, Progress(quiet=True))
    return study, "\n".join(map(str, findings.distinct_errors())), "\n".join(map(str, findings.warnings))
