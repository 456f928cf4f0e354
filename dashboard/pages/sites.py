"""What the next hospital can expect, from a meta-analysis of several sites."""

from functools import partial

import pandas as pd
import streamlit as st

from dashboard.figures.sites import difference_chart, leave_one_out_chart, roc_space_chart, sites_chart
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup
from dashboard.views.names import model_label
from dashboard.views.sites import sentences as site_sentences
from dashboard.views.sites import tables as site_tables
from pipeline.core.wording import metric_name


def show(view: View) -> None:
    data = view.data
    if not (models := site_tables.pooled_models(data)):
        view.answer(*site_sentences.no_sites(data))
        return
    model = view.pick("Model", "model", models, shown=partial(model_label, data), resets=["metric", "against"])
    metric = view.pick("Metric", "metric", site_tables.pooled_rows(data, model), shown=metric_name, resets=["against"])
    view.answer(*site_sentences.sites_finding(data, model))
    left, right = st.columns([1.15, 1], gap="large")
    with left:
        view.chart(sites_chart(data, model, metric))
        st.html(markup.note(site_sentences.heterogeneity_finding(data, model, metric)))
    with right:
        view.chart(roc_space_chart(data, model))
        st.html(markup.warnings(site_sentences.site_caveats(data, model)))
    view.tables(site_tables.meta_analysis(data, model=model), site_tables.heterogeneity(data, model=model))
    view.detail("influence", "Each site left out in turn", partial(_leave_one_out, view, model, metric))
    compared = data.table("meta_comparisons")
    if len(compared := compared[(compared["model"] == model) | (compared["comparator"] == model)]):
        shown = compared[
            compared["metric"] == (metric if metric in set(compared["metric"]) else compared["metric"].iloc[0])
        ]
        view.detail("models", "Model against model", partial(_comparisons, view, model, shown), ["against"])
    if len(data.table("meta_subgroups", model=model)):
        view.tables_detail("subgroups", "Subgroups", lambda: [site_tables.subgroups(data, model=model)])
    view.tables_detail(
        "sites",
        "The sites, and their estimates",
        lambda: [site_tables.sites(data), site_tables.site_estimates(data, model=model)],
    )
    view.detail("methods", "Methods", lambda: st.html(markup.paragraph(" ".join(site_sentences.site_methods(data)))))


def say_no_photographs(view: View) -> None:
    """In place of a page that a combined run has nothing for."""
    view.answer("This run has no photographs or scores.", "It was made by “fundusgap combine”, from sites’ summaries.")
    st.html(markup.links([(view.address.link("sites"), "See the sites")]))


def _leave_one_out(view: View, model: str, metric: str) -> None:
    st.html(markup.note(site_sentences.leave_one_out_finding(view.data, model, metric)))
    view.chart(leave_one_out_chart(view.data, model, metric))
    view.tables(site_tables.leave_one_out(view.data, model=model, metric=metric))


def _comparisons(view: View, model: str, compared: pd.DataFrame) -> None:
    """`compared` has the model's rows of `meta_comparisons` for one metric."""
    pairs = {
        row.comparator if row.model == model else row.model: (row.model, row.comparator, row.metric)
        for row in compared.itertuples()
    }
    pair = pairs[view.address.choose("Against", "against", list(pairs), shown=partial(model_label, view.data))]
    st.html(markup.note(site_sentences.comparison_finding(view.data, *pair)))
    view.chart(difference_chart(view.data, *pair))
    view.tables(site_tables.comparisons(view.data))


if __name__ == "__main__":
    run_app()
