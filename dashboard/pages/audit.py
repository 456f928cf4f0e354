"""What could make the results look better than they are: copies, shortcuts, and photographs left out."""

import pandas as pd
import streamlit as st

from dashboard.ui import widgets
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, table_views
from dashboard.views.pictures import Pictures, encoded, outlined
from dashboard.views.table_views import TableView
from pipeline.core.problems import counted


def show(view: View) -> None:
    data = view.data
    copies, left_out, warnings = data.table("copies"), data.table("left_out"), table_views.warnings(data)
    searched = data.run.meta["profile"] != "evaluate"
    found = f"{counted(copies['copy_set'].nunique(), 'set')} of copies, " if searched else ""
    title = (
        f"{found}{counted(left_out['image_id'].nunique(), 'photograph')} left out, {counted(len(warnings), 'warning')}"
    )
    st.html(markup.heading(title, "Read these before quoting a figure."))
    if warnings:
        st.html("".join(markup.note(warning, warning=True) for warning in warnings))
    if not searched:
        widgets.note("Copies were not looked for: this run was made from scores alone.")
    elif len(copies):
        line = "Matched on their vessels. Each set lies in one split and counts as one patient. Conflicts come first."
        st.html(markup.section("Copies of one photograph", line))
        rows = copies.join(data.images[["path", "source", "patient", "has_patient_id", "label"]], on="image_id")
        rows = rows.sort_values(["labels_differ", "patients_differ", "copy_set"], ascending=[False, False, True])
        view.gallery(rows, lambda page: _cards(view, page), per_page=24)
    rows = left_out.join(data.images["path"], on="image_id")
    columns = {"Photograph": "path", "Task": "task", "Cohort": "cohort", "It has": "reason"}
    view.table(TableView("left_out", "Left out", "", rows, columns))


def _cards(view: View, rows: pd.DataFrame) -> list[markup.Card]:
    stored = Pictures(view.data.run, rows["image_id"]).rows("pictures", ["image_id", "photograph"])
    cards = []
    for row in rows.itertuples():
        picture = outlined(stored.get(row.image_id, {}).get("photograph"), None, None)
        about = [f"patient {row.patient}"] * row.has_patient_id + [row.label] * bool(pd.notna(row.label))
        kind = f"Set {row.copy_set}, {'identical' if row.identical else 'altered'}"
        cards.append(
            markup.Card(encoded((picture, kind)), ", ".join(about) or kind, row.path, view.case_link(row.image_id))
        )
    return cards


if __name__ == "__main__":
    run_app()
