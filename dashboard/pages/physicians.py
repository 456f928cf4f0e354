"""A classifier against the physicians who graded the same photographs: one sentence and one plot."""

from functools import partial

import streamlit as st

from dashboard.figures.classification import reader_chart
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup
from dashboard.views.classification import readers


def show(view: View) -> None:
    data = view.data
    if not (pairs := readers.pairs_with_readers(data)):
        view.answer("No physician graded these test photographs.", readers.HOW_TO_ADD_GRADES)
        return
    if not (pair := view.pick_pair(pairs, (readers.graded_pairs(data) or pairs)[0], "no readers’ grades")):
        return
    model, cohort = pair
    headline, detail = readers.reader_finding(data, model, cohort)
    view.answer(headline, readers.caution(data, model, cohort))
    left, right = st.columns([1.4, 1], gap="large")
    with left:
        view.chart(reader_chart(data, model, cohort))
    verdicts = [
        (whom, verdict, "", style) for whom, verdict, _, style in readers.findings_by_reader(data, model, cohort)
    ]
    link = view.address.link("classification", model=model, cohort=cohort, open="readers")
    right.html(markup.findings(verdicts))
    right.html(markup.links([(link, "See the photographs on which the model and the physicians disagree")]))
    view.detail("numbers", "The numbers behind this", partial(_numbers, view, model, cohort, detail))


def _numbers(view: View, model: str, cohort: str, detail: str) -> None:
    data = view.data
    st.html(markup.paragraph(detail) + markup.findings(readers.findings_by_reader(data, model, cohort)))
    where = {"model": model, "test_cohort": cohort, "reference": readers.fair_reference(data, cohort)}
    view.tables(
        readers.readers(data, test_cohort=cohort),
        readers.model_against_readers(data, **where),
        readers.model_at_readers(data, **where),
        readers.agreement(data, test_cohort=cohort),
    )


if __name__ == "__main__":
    run_app()
