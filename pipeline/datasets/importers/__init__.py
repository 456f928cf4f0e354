"""Manifests from public data sets' own downloads."""

from pipeline.datasets.importers import acrima, drishti, folders, g1020, hygd, origa, papila, refuge, riga, rimone

DATASETS = {
    "riga": riga.DATASET,
    "drishti-gs": drishti.DATASET,
    "rim-one-dl": rimone.DATASET,
    "refuge": refuge.DATASET,
    "papila": papila.DATASET,
    "origa": origa.DATASET,
    "g1020": g1020.DATASET,
    "acrima": acrima.DATASET,
    "hygd": hygd.DATASET,
    "folders": folders.DATASET,
}
