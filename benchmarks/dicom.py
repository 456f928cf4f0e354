"""The time to list a DICOM export and join it to a sheet of labels, which reads the headers and no pixels."""

import io
import tempfile
import time
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from benchmarks.timing import Tables
from pipeline.core.problems import Findings
from pipeline.core.vocabulary import GLAUCOMA
from pipeline.intake.data import Data, read_data
from pipeline.intake.drafting import Naming

PATIENTS = 4000  # with five files each: both eyes at two visits, and an OCT scan
DATES = {"20230114": "14/01/2023", "20240305": "05/03/2024"}
PRIVATE_TAGS = 60  # A camera writes about a hundred elements in all.
PLACEHOLDER = "P######"


def measure(study: Path | None) -> Tables:
    with tempfile.TemporaryDirectory() as scratch:
        export, sheet = Path(scratch, "export"), Path(scratch, "diagnoses.csv")
        _write_export(export, sheet)
        started, cpu_started, findings = time.perf_counter(), time.process_time(), Findings()
        photographs = read_data(Data([str(export)], Naming(labels=sheet)), findings).photographs.values()
        seconds = {"seconds": time.perf_counter() - started, "CPU seconds": time.process_time() - cpu_started}
        findings.raise_errors()
    row = {
        "files": 5 * PATIENTS,
        "photographs": len(photographs),
        "labelled": sum(photograph.label is not None for photograph in photographs),
        "glaucoma": sum(photograph.label == GLAUCOMA for photograph in photographs),
    }
    return {"Listing and joining a DICOM export": [row | {name: round(value, 1) for name, value in seconds.items()}]}


def _write_export(export: Path, sheet: Path) -> None:
    """Every tenth patient has glaucoma in the right eye at the second visit."""
    files = [_file(uid.OphthalmicPhotography8BitImageStorage, eye, date) for date in DATES for eye in "RL"]
    files.append(_file(uid.OphthalmicTomographyImageStorage, "R", "20240305"))
    rows = ["MRN,Exam date,Glaucoma OD,Glaucoma OS"]
    for number in range(PATIENTS):
        patient, folder = f"P{number:06d}", export / f"DICOM/PA{number:06d}/ST000001"
        folder.mkdir(parents=True)
        for place, content in enumerate(files):
            (folder / f"IM{place:06d}").write_bytes(content.replace(PLACEHOLDER.encode(), patient.encode()))
        for visit, date in enumerate(DATES.values()):
            rows.append(f"{patient},{date},{'yes' if visit and number % 10 == 0 else 'no'},no")
    sheet.write_text("\n".join(rows), encoding="utf-8")


def _file(storage_class: uid.UID, eye: str, date: str) -> bytes:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID, dataset.PatientID, dataset.ImageLaterality = storage_class, PLACEHOLDER, eye
    dataset.StudyDate, dataset.AcquisitionDateTime, dataset.SeriesDescription = date, f"{date}093000", "Fundus 45"
    dataset.Manufacturer, dataset.ManufacturerModelName, dataset.BurnedInAnnotation = "Invented", "Camera 1", "NO"
    dataset.ImageType, dataset.Modality = ["ORIGINAL", "PRIMARY", "", "COLOR"], "OP"
    for keyword, code in ("AcquisitionDeviceTypeCodeSequence", "409898007"), ("AnatomicRegionSequence", "5665001"):
        item = Dataset()
        item.CodeValue, item.CodingSchemeDesignator = code, "SCT"
        setattr(dataset, keyword, [item])
    private = dataset.private_block(0x0009, "Invented", create=True)
    for number in range(PRIVATE_TAGS):
        private.add_new(number, "LO", f"setting {number}")
    dataset.set_pixel_data(np.zeros((32, 32, 3), np.uint8), "RGB", 8)
    content = io.BytesIO()
    dataset.save_as(content, enforce_file_format=True)
    return content.getvalue()
