"""What a run holds about one photograph, and why it lacks the rest."""

import pandas as pd

from dashboard.views.folds import first_fold_only, fold_of, maps_of_later_folds
from dashboard.views.overview.cohorts import why_left_out
from dashboard.views.run_data import RunData
from dashboard.views.tables import Column, TableView, table_view
from pipeline.core.arrays import Row
from pipeline.core.problems import counted
from pipeline.core.vocabulary import CLASSIFICATION, FIRST_FOLD, GLAUCOMA, NORMAL, TEST, TRAIN, VALIDATION
from pipeline.core.wording import number
from pipeline.store.upgrades import attributes_to_hide
from pipeline.tables.cells import folded

_SETS = {TRAIN: "training", VALIDATION: "validation", TEST: "test"}
_SCORE_TABLES = {
    "predictions": None,
    "unseen_predictions": "counted only in its results on the whole cohort",
    "seen_in_training": "in none of its results: it saw this patient in training",
}
_PUNCTUATION = " ,;.“”\"'"  # that is copied along with a name


def search(data: RunData, words: str) -> pd.DataFrame:
    """By any part of a file name, a source or a patient id. Exact matches come first, then ungradable photographs.

    Warnings print a file with its manifest's folder, and cards print “patient 12”, so both are found too.
    """

    def make() -> pd.DataFrame:
        images, names, wanted = data.images, _names(data), _searchable(words).strip(_PUNCTUATION)
        folders = wanted.split("/")
        paths = ["/".join(folders[start:]) for start in range(len(folders))]
        patients = [wanted, wanted.removeprefix("patient ")]
        exact = (names["path"].isin(paths) | names["patient"].isin(patients)) & bool(wanted)
        found = exact | names.apply(lambda column: column.str.contains(wanted, regex=False)).any(axis="columns")
        sound = data.disc_checks()["reason"].reindex(images.index).isna()
        order = pd.DataFrame({"others": ~exact, "sound": sound})[found].sort_values(["others", "sound"], kind="stable")
        return listed(images.loc[order.index])

    return data.keep(("search", words), make)


def _names(data: RunData) -> pd.DataFrame:
    def make() -> pd.DataFrame:
        images = data.images
        names = images[["path", "source"]].assign(patient=images["patient"].where(images["has_patient_id"]))
        return names.fillna("").map(_searchable)

    return data.keep(("searchable names",), make)


def _searchable(name: str) -> str:
    """The same for names that a browser shows alike, and for paths written for any system."""
    return folded(name).replace("\\", "/").removeprefix("./")


def listed(images: pd.DataFrame) -> pd.DataFrame:
    patients = images["patient"].where(images["has_patient_id"])
    return images[["path", "source", "label"]].assign(patient=patients).reset_index()


def same_patient(data: RunData, image_id: str) -> pd.DataFrame:
    return listed(data.images[data.images["patient_code"] == data.images.at[image_id, "patient_code"]].drop(image_id))


def titles(rows: pd.DataFrame) -> list[str]:
    """A title for each of the `listed` photographs: its source, label and patient."""
    details = ((row.source, row.label, pd.notna(row.patient) and f"patient {row.patient}") for row in rows.itertuples())
    return [", ".join(part for part in parts if isinstance(part, str)) for parts in details]


def search_finding(found: pd.DataFrame, words: str) -> tuple[str, str]:
    if not words.strip():
        return "Find a photograph or a patient.", "Or click a photograph on any other page."
    if found.empty:
        return f"No file name, source or patient id contains “{words}”.", "Try a shorter part of it."
    return f"“{words}” matches the file name, source or patient id of {counted(len(found), 'photograph')}.", ""


def case_line(data: RunData, image_id: str) -> str:
    """A photograph's label, what it was used for, and how the classifiers classified it."""
    label = data.images.at[image_id, "label"]
    said = ["It has no label." if pd.isna(label) else f"It is labelled {label}."]
    classifications = [
        call for row in data.plain(scores(data, image_id).rows).to_dict("records") if (call := _call(data, row))
    ]
    if classifications:
        which = "Classifiers" + (" without a remedy" if data.parents else "")
        said.append(
            f"{which} that call it glaucoma at their thresholds: "
            f"{classifications.count(GLAUCOMA)} of {len(classifications)}."
        )
    for use in data.run.table("splits", image_id=image_id).itertuples():
        if use.task == CLASSIFICATION and (fold := fold_of(data).get(image_id)):
            said.append(f"It is tested in fold {fold} of {use.cohort}, by classifiers that did not train on it.")
        else:
            said.append(f"It is in the {_SETS[use.split]} set of {use.cohort} for {use.task}.")
    for use in data.run.table("left_out", image_id=image_id).itertuples():
        said.append(f"It is left out of {use.task} in {use.cohort}: {why_left_out(data, use.task, use.reason)}.")
    return " ".join(said)


def scores(data: RunData, image_id: str) -> TableView:
    def call(row: Row) -> str | None:
        threshold = data.threshold_in_use(row["model"])
        return None if threshold is None else f"{_call(data, row)}, at a threshold of {threshold}"

    def stored_scores() -> pd.DataFrame:
        tables = (
            data.run.table(table, ["model", "image_id", "score"], image_id=image_id).assign(note=note)
            for table, note in _SCORE_TABLES.items()
        )
        return pd.concat(tables).dropna(subset="score").drop_duplicates("model", ignore_index=True)

    rows = data.keep(("scores of", image_id), stored_scores)
    columns: dict[str, Column] = {"Model": "model", "Score": lambda row: number(row["score"]), "Call": call}
    if rows["note"].count():
        columns["Note"] = "note"
    return table_view(data, "scores", "Glaucoma scores", "", rows, columns, image_id=image_id)


def why_unscored(data: RunData, image_id: str) -> str | None:
    """Why some or all classifiers gave the photograph no score."""
    refused = set(data.run.table("refusals", image_id=image_id)["model"]) - set(scores(data, image_id).rows["model"])
    if refused:
        return f"It has no score from {', '.join(sorted(refused))}, which refused it as ungradable."
    if len(scores(data, image_id).rows):
        return None
    splits = set(data.run.table("splits", task=CLASSIFICATION, image_id=image_id)["split"])
    if TRAIN in splits:
        return "It has no score and no map, since classifiers are not tested on training photographs."
    return (
        "No classifier scored it." if splits else "It has no score and no map, since it is not used for classification."
    )


def why_unmapped(data: RunData, image_id: str) -> str | None:
    """Why a photograph that has scores has no map."""
    if scores(data, image_id).rows.empty or data.run.description.tests_cup_ratio:
        return None
    if TEST not in set(data.run.table("splits", task=CLASSIFICATION, image_id=image_id)["split"]):
        return "It has no map, since maps are made of test photographs only."
    if scores(data, image_id).rows["note"].notna().all():
        return "It has no map, since it is in no classifier’s test results."
    if fold_of(data).get(image_id, FIRST_FOLD) != FIRST_FOLD and not maps_of_later_folds(data):
        return f"It has no map.{first_fold_only(data, 'Maps are')}"
    return "It has no map: a model without gradients is mapped on only a sample of photographs."


def facts(data: RunData, image_id: str) -> TableView:
    image = data.images.loc[image_id]
    patient = image["patient"] if image["has_patient_id"] else "no id"
    known = [("source", image["source"]), ("patient", patient), ("eye", image["eye"])]
    if pd.notna(image["width"]):
        known.append(("size", f"{image['width']:.0f} × {image['height']:.0f} px"))
    attributes = data.run.table("attributes", ["attribute", "value"], image_id=image_id)
    hidden = data.keep(("hidden attributes",), lambda: attributes_to_hide(data.run))
    known += attributes[~attributes["attribute"].isin(hidden)].itertuples(index=False)
    rows = pd.DataFrame(known, columns=["name", "value"]).dropna()
    return table_view(data, "facts", "About it", "", rows, {"Name": "name", "Value": "value"}, image_id=image_id)


def grades(data: RunData, image_id: str) -> TableView:
    rows, columns = data.run.table("readings", image_id=image_id), {"Reader": "reader", "Grade": "grade"}
    return table_view(data, "grades", "The readers’ grades", "", rows, columns, image_id=image_id)


def _call(data: RunData, row: Row) -> str | None:
    threshold = data.threshold_in_use(row["model"])
    return None if threshold is None else GLAUCOMA if row["score"] >= threshold.value else NORMAL
