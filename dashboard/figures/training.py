"""Training curves."""

from dashboard.figures.style import Chart, figure, plain
from dashboard.views.folds import first_fold_only
from dashboard.views.names import model_label
from dashboard.views.run_data import RunData
from pipeline.core.vocabulary import CLASSIFICATION, TRAIN


def training_chart(data: RunData, task: str) -> Chart | None:
    curves, trials = data.table("training_curves", task=task), data.table("trials", task=task)
    curves = curves.merge(trials.loc[trials["selected"].astype(bool), ["model", "trial"]])
    if curves.empty:
        return None
    drawn = figure(300, "Step", "Training loss")
    members, trained_on = data.keep(("trained splits",), data.run.stored_models_splits), data.models(task)
    members = members[members["task"] == task]
    for (model, _), curve in curves.groupby(["model", "trial"], sort=False):
        size = members.loc[
            members["cohort"].isin(trained_on[model]) & (members["split"] == TRAIN), "image_id"
        ].nunique()
        name = plain(f"{model_label(data, model)} (n = {size:,})")
        drawn.add_scatter(
            x=curve["step"].tolist(), y=curve["loss"].tolist(), mode="lines", line_color=data.colours[model], name=name
        )
    drawn.update_layout(showlegend=True).update_yaxes(rangemode="tozero")
    line = (
        "Each model’s error on its own training photographs as training goes on. One that is still falling at its "
        "end may gain from more steps."
    )
    if task == CLASSIFICATION:
        line += first_fold_only(data, "Curves are")
    return Chart(f"training_{task}", f"Training: {task}", line, drawn)
