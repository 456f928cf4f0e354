"""Who was in the study: the flow of photographs, the participants of each cohort, and what is missing."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import pandas as pd

from dashboard.views.folds import fold_count
from dashboard.views.names import model_phrase
from dashboard.views.run_data import SEEN_IN_TRAINING, RunData
from dashboard.views.screening_data import ScreeningData, attributes
from dashboard.views.sentences import seen_by_some_models, withheld_levels
from dashboard.views.tables import Column, TableView, table_view
from dashboard.views.weighting import is_weighted, weighting_of
from pipeline.analysis.screening.flow import ANALYSED, flow_of
from pipeline.core.arrays import Row
from pipeline.core.problems import counted, some_of
from pipeline.core.screening_terms import percent
from pipeline.core.vocabulary import CLASSIFICATION, SPLITS
from pipeline.stats.bands import MISSING
from pipeline.stats.design import lacking, weights_of

MOST_GROUPS_ACROSS = 8


def flow_line(data: RunData) -> str:
    line = (
        "Each stage is the one before, less its exclusions. An exclusion counts a patient only when it takes their "
        "last photograph. The results are by photograph."
    )
    if fold_count(data):
        line += " With cross-validation, each photograph is tested in one fold."
    if rows := data.run.description.rows_read:
        line = (
            f"The table’s {counted(rows, 'row')}, one for each photograph and model, were all read, and name "
            f"{counted(len(data.images), 'photograph')} in all. {line}"
        )
    return f"{line} Exclusions made before the data reached fundusgap are for the authors to add."


def flow(screening: ScreeningData) -> TableView:
    rows = pd.DataFrame(
        {"model": screened.model, "test_cohort": screened.cohort} | asdict(box)
        for screened in screening.screened.values()
        if screened.model not in screening.data.parents
        for box in flow_of(screening.observed, screened)
    ).rename(columns={"name": "stage", "parent": "out_of"})
    columns: dict[str, Column] = {"Model": "model", "Cohort": "test_cohort", "Stage": "stage", "Out of": "out_of"}
    columns |= {
        "Kind": "kind",
        "Photographs": "photographs",
        "With a label": "labelled",
        "With glaucoma": "glaucoma",
        "Patients": "patients",
    }
    if len(rows):
        rows = rows.astype({"kind": str, "patients": "Int64"})
    return table_view(screening.data, "flow", "Flow of photographs", flow_line(screening.data), rows, columns)


def analysed_sentence(screening: ScreeningData, model: str, cohort: str) -> str:
    boxes = flow_of(screening.observed, screening.screened[model, cohort])
    analysed = next(box for box in boxes if box.name == ANALYSED)
    return (
        f"On {cohort}, we analysed {counted(analysed.photographs, 'test photograph')} of "
        f"{counted(analysed.patients or 0, 'patient')}, with glaucoma in {analysed.glaucoma:,} of the photographs."
    )


def fits_across(data: RunData) -> bool:
    """Whether the table of participants has a column for each cohort and split."""
    return 0 < data.participants(CLASSIFICATION).groupby(["cohort", "split"]).ngroups <= MOST_GROUPS_ACROSS


def participants(data: RunData) -> TableView:
    """A column for each cohort and split; where those would not fit across, a row for each figure."""
    members = data.participants(CLASSIFICATION)
    rows = pd.DataFrame(
        [
            (cohort, split, *figure)
            for (cohort, split), split_members in _in_order(data, members)
            for figure in _characteristics(data, split_members)
        ],
        columns=["cohort", "split", "characteristic", "count", "share"],
    )
    line = (
        "A patient has glaucoma if either eye has, and counts in each subgroup in which they have a photograph, so "
        f"shares can pass 100%. The share with glaucoma is of those with a label.{withheld_levels(data)}"
    )
    if data.phases:
        line += (
            f" On {some_of(data.phases)}, counts are of those listed, glaucoma is counted among the graded, and shares "
            "are weighted to the whole cohort."
        )

    line += weighting_of(data, rows) + seen_by_some_models(data)

    def figure(row: Row) -> str:
        if pd.isna(row["share"]):
            return f"{row['count']:,}"
        if row["characteristic"].endswith("with glaucoma") and data.sampling.is_sampled(row["cohort"], row["split"]):
            return f"{row['count']:,} graded ({percent(row['share'])} weighted)"
        return f"{row['count']:,} ({percent(row['share'])})"

    groups = rows["cohort"] + ", " + rows["split"]
    columns: dict[str, Column] = {"Cohort": "cohort", "Split": "split", "Characteristic": "characteristic"}
    columns["Number"] = figure
    if fits_across(data):
        cells = rows.assign(group=groups, cell=list(map(figure, rows.to_dict("records"))))
        wide = cells.pivot(index="characteristic", columns="group", values="cell")
        names = rows["characteristic"].drop_duplicates()
        by_attribute = pd.factorize(names.str.partition(":")[0])[0].argsort(kind="stable")
        wide = wide.loc[names.iloc[by_attribute], groups.unique()]
        rows = wide[(wide != f"0 ({percent(0)})").any(axis="columns")].reset_index()
        columns = {"Characteristic": "characteristic"} | {group: group for group in groups.unique()}
    return TableView("participants", "Participants by cohort", line, rows, columns)


def _in_order(data: RunData, members: pd.DataFrame) -> list[tuple[tuple[str, str], pd.DataFrame]]:
    places = {cohort: place for place, cohort in enumerate(data.cohorts)}
    splits = [*SPLITS, SEEN_IN_TRAINING]
    return sorted(
        members.groupby(["cohort", "split"]), key=lambda group: (places[group[0][0]], splits.index(group[0][1]))
    )


def _characteristics(data: RunData, members: pd.DataFrame) -> Iterator[tuple[str, int, float | None]]:
    labelled = members.dropna(subset="label")
    design = data.sampling.patients_of(labelled)
    phases = data.phases.get(members["cohort"].iloc[0])
    labelled = labelled.assign(weight=weights_of(design))
    for name, column in (("Photographs", "image_id"), ("Patients", "patient_code")):
        units = labelled.groupby(column).agg(glaucoma=("glaucoma", "max"), weight=("weight", "first"))
        everyone = members[column].nunique()
        yield name, everyone, None
        yield f"{name} without a label", everyone - len(units), 1 - len(units) / everyone
        unknown = units.empty or lacking(design) or (name == "Patients" and phases and phases.by_photograph)
        share = None if unknown else np.average(units["glaucoma"], weights=units["weight"])
        yield f"{name} with glaucoma", int(units["glaucoma"].sum()), share
    listed = members[["patient_code"]].assign(weight=weights_of(data.sampling.listed_patients_of(members)))
    total = listed.drop_duplicates("patient_code")["weight"].sum()
    for attribute in attributes(data):
        levels = data.levels(attribute).loc[members["image_id"]].array
        if attribute == "source" and (levels == members["cohort"].iloc[0]).all():
            continue  # It is the cohort's name again.
        in_levels = listed.assign(level=levels).drop_duplicates(["patient_code", "level"])
        sizes = in_levels.groupby("level", observed=attribute == "source")["weight"].agg(["size", "sum"])
        for level, count, weight in sizes.itertuples():
            name = level if level != MISSING else "missing or withheld" if data.run.pseudonymised else "missing"
            yield f"Patients by {attribute}: {name}", int(count), weight / total


def missing_data(screening: ScreeningData) -> TableView:
    data, rows = screening.data, []
    members, left_out = data.members(CLASSIFICATION), data.table("left_out", task=CLASSIFICATION)
    values = data.table("missing_values")
    values = values[values["attribute"].isin(attributes(data)) & (values["attribute"] != "source")]
    ids = dict(iter(members.groupby("cohort")["image_id"]))
    for cohort in filter(ids.__contains__, data.cohorts):
        usable = data.images.loc[ids[cohort]]
        listed = pd.concat([usable, data.images.loc[left_out.loc[left_out["cohort"] == cohort, "image_id"]]])
        unlabelled = "represented by the graded, through their weights" if is_weighted(data, cohort) else "left out"
        rows += [
            (cohort, "Label", int(listed["label"].isna().sum()), len(listed), unlabelled),
            (cohort, "Patient id", int((~usable["has_patient_id"]).sum()), len(usable), "taken as its own patient"),
        ]
        for screened in (candidate for candidate in screening.screened.values() if candidate.cohort == cohort):
            if screened.model not in data.parents:
                counts = int(pd.isna(screened.scores).sum()), len(screened.scores)
                whose = model_phrase(data, screened.model) if screened.model in data.cohorts else screened.model
                rows.append(
                    (
                        cohort,
                        f"Test score of {whose}",
                        *counts,
                        "taken as ungradable",
                    )
                )
        for row in values[values["cohort"] == cohort].itertuples():
            rows.append((cohort, row.attribute, row.n_missing, row.n_images, "in no subgroup by it"))
    table = pd.DataFrame(rows, columns=["cohort", "field", "missing", "photographs", "handling"])
    columns: dict[str, Column] = {
        "Cohort": "cohort",
        "Field": "field",
        "Missing": lambda row: (
            f"{row['missing']:,} of {row['photographs']:,} ({percent(row['missing'] / row['photographs'])})"
        ),
        "Such a photograph is": "handling",
    }
    line = "Counts are of photographs. Nothing is imputed."
    return TableView("missing_data", "Missing data", line + weighting_of(data, table), table, columns)
