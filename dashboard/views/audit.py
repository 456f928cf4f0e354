"""What could make the results look better than they are."""

import pandas as pd

from dashboard.views.cards import Link, whole_cards
from dashboard.views.markup import Card
from dashboard.views.run_data import RunData
from pipeline.core.problems import counted

COPIES_LINE = (
    "Found by matching their vessels. Each set of copies lies in one split and counts as one patient. Sets whose "
    "labels or patients conflict come first."
)


def sought_copies(data: RunData) -> bool:
    return not data.run.description.from_scores


def audit_finding(data: RunData) -> tuple[str, str]:
    warnings, sets = len(data.table("warnings")), data.table("copies")["copy_set"].nunique()
    left_out = data.table("left_out")["image_id"].nunique()
    headline = f"This run has {counted(warnings, 'warning')} to read before you quote a figure."
    copies = f"Sets of copies found: {sets:,}." if sets else "No photograph was found to be a copy of another."
    if not sought_copies(data):
        copies = "Copies were not looked for: this run was made from scores alone."
    omitted = f"Photographs left out of a task: {left_out:,}." if left_out else "No photograph was left out."
    detail = f"{copies} {omitted}"
    if data.combined:
        detail = (
            "Summaries cannot show whether two sites saw the same patient, nor whether the model trained on a site."
        )
    return headline if warnings else "This run has no warnings.", detail


def copies(data: RunData) -> pd.DataFrame:
    rows = data.table("copies").join(
        data.images[["path", "source", "patient", "has_patient_id", "label"]], on="image_id"
    )
    return rows.sort_values(["labels_differ", "patients_differ", "copy_set"], ascending=[False, False, True])


def copy_cards(data: RunData, rows: pd.DataFrame, link: Link) -> list[Card]:
    titles = [
        ", ".join(
            [f"Set {row.copy_set}", "identical" if row.identical else "altered"]
            + ([f"patient {row.patient}"] if row.has_patient_id else [])
            + ([row.label] if pd.notna(row.label) else [])
        )
        for row in rows.itertuples()
    ]
    return whole_cards(data, rows, titles, link)
