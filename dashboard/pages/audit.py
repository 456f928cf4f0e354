"""What could make the results look better than they are: warnings, copies, and photographs left out."""

import streamlit as st

from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import audit, markup, run_warnings
from dashboard.views.overview import cohorts


def show(view: View) -> None:
    data = view.data
    view.answer(*audit.audit_finding(data))
    if warnings := run_warnings.listed(data):
        st.html(warnings)
    if len(data.table("copies")):
        st.html(markup.section("Copies of one photograph", audit.COPIES_LINE))
        view.gallery("copies", audit.copies(data), lambda page: audit.copy_cards(data, page, view.case_link), 24)
    if len(data.table("left_out")):
        view.tables_detail("omitted", "Each photograph that was left out, and why", lambda: [cohorts.left_out(data)])


if __name__ == "__main__":
    run_app()
