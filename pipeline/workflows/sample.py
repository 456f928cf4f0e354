"""`sample`: draw the patients of a finished run who are worth grading."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pandas as pd

from pipeline.core.problems import Findings, InputError, Problem, counted
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import GLAUCOMA, Framing
from pipeline.stats.strata import ASSUMED_AUROC, ASSUMED_PREVALENCE, WorkingModel
from pipeline.store.reader import Run
from pipeline.store.samples import (
    BLANK_SHEET,
    DESCRIPTION,
    SAMPLE_TABLE,
    DrawnPhotograph,
    GradingSample,
    read_sample,
    write_sample,
)
from pipeline.study.grading.archive import Archive, archive_of_sample, archive_to_sample, chosen_names
from pipeline.study.grading.drawing import assess_patients, expected_precision, listing_order, new_strata, with_drawn
from pipeline.study.grading.drawn_files import with_files
from pipeline.tables.writing import as_csv

PATIENTS_IN_A_BATCH = 25
PREVALENCES_SHOWN = (0.03, 0.1)  # where nothing says what to expect
FEWEST_FOR_PREVALENCE = 0.9  # of the patients must have an earlier label, for those labels to suggest one


@dataclass(frozen=True)
class Request:
    patients: int
    cohorts: Sequence[str]
    models: Sequence[str]
    seed: int | None
    photographs: Path | None
    prevalence: float | None
    auroc: float | None


@dataclass(frozen=True)
class Drawn:
    """What `fundusgap.sample` returns."""

    folder: Path
    photographs: pd.DataFrame  # as in sample.csv
    strata: pd.DataFrame
    precision: pd.DataFrame  # the whole width that each 95% interval should have
    n_patients: int
    n_earlier: int  # of those patients, who were drawn before
    has_files: bool
    synthetic: bool

    def __fspath__(self) -> str:
        return str(self.folder)


def draw_sample(run: Run, out: Path, request: Request, progress: Progress) -> Drawn:
    findings = Findings()
    for flag, value, least in (("--prevalence", request.prevalence, 0), ("--auroc", request.auroc, 0.5)):
        if value is not None and not least < value < 1:
            findings.error(flag, f"{value:g} is out of range", f"Give a number above {least:g} and below 1")
    findings.raise_errors()
    run.verify()
    earlier = _earlier_sample(out)
    if earlier:
        archive = archive_of_sample(run, earlier)
        _require_same_request(earlier, request)
    else:
        archive = archive_to_sample(run, request.cohorts, request.models)
    prevalence = request.prevalence or run.description.screening.prevalence or _labelled_share(archive)
    auroc = request.auroc or ASSUMED_AUROC
    patients = assess_patients(archive, WorkingModel(prevalence or ASSUMED_PREVALENCE, auroc))
    if request.patients > len(patients):
        findings.warn(f"The run has only {counted(len(patients), 'patient')} to draw from, so all are drawn.")
    if seen := archive.seen_in_training["patient_group"].nunique():
        findings.warn(f"The draw leaves out {counted(seen, 'patient')} whom every model saw in training.")
    size = min(request.patients, len(patients))
    sample = earlier or _empty_sample(run, archive, patients, size, request.seed or 0, out)
    sample = _enlarged(sample, archive, patients, size, run)
    sample = with_files(sample, run, request.photographs, findings, progress)
    _write(sample, earlier, findings)
    progress.warn(findings.warnings)
    assumed = [WorkingModel(share, auroc) for share in ([prevalence] if prevalence else PREVALENCES_SHOWN)]
    strata = pd.DataFrame(
        {"stratum": stratum.name, "cohort": stratum.cohort}
        | {"patients": len(stratum.patients), "drawn": stratum.drawn, "sampling_probability": stratum.probability}
        for stratum in sample.strata
    )
    return Drawn(
        out,
        _listed(sample),
        strata,
        pd.DataFrame(row for working in assumed for row in expected_precision(archive, sample.strata, working)),
        sample.n_patients,
        earlier.n_patients if earlier else 0,
        not sample.missing_photographs(),
        sample.synthetic,
    )


def _earlier_sample(out: Path) -> GradingSample | None:
    if (out / DESCRIPTION).exists():
        return read_sample(out)
    if out.is_file() or any(not entry.name.startswith(".") for entry in out.glob("*")):
        fix = "Name a new or empty folder, or that of a sample to enlarge"
        raise InputError(Problem(str(out), "it exists, and holds no sample", fix))
    return None


def _require_same_request(earlier: GradingSample, request: Request) -> None:
    for flag, given, stored in (
        ("--cohort", request.cohorts, earlier.cohorts),
        ("--model", request.models, earlier.models),
        ("--seed", [] if request.seed is None else [str(request.seed)], [str(earlier.seed)]),
    ):
        if given and chosen_names(given, stored) != stored:
            what = f"the sample in {earlier.folder} was drawn with {', '.join(stored)}"
            raise InputError(Problem(flag, what, "Leave the flag out to enlarge that sample, or name another folder"))


def _labelled_share(archive: Archive) -> float | None:
    """The share of patients with an earlier label of glaucoma, where nearly all have a label."""
    labels, patients = archive.photographs["earlier_label"], archive.photographs["patient_group"]
    share = (labels == GLAUCOMA).groupby(patients).any().mean()
    return share if labels.notna().groupby(patients).any().mean() >= FEWEST_FOR_PREVALENCE and 0 < share < 1 else None


def _empty_sample(run: Run, archive: Archive, patients: pd.DataFrame, size: int, seed: int, out: Path) -> GradingSample:
    return GradingSample(
        folder=out,
        study=run.description.study,
        run=run.description.run,
        scores_digest=archive.digest,
        synthetic=run.synthetic,
        seed=seed,
        cohorts=archive.cohorts,
        models=list(archive.scores),
        strata=new_strata(patients, size, seed, has_thresholds=archive.thresholds.keys() >= set(archive.scores)),
        photographs=[],
    )


def _enlarged(sample: GradingSample, archive: Archive, patients: pd.DataFrame, size: int, run: Run) -> GradingSample:
    strata = with_drawn(sample.strata, patients, size)
    stratum_of = {patient: stratum.name for stratum in strata for patient in stratum.patients[: stratum.drawn]}
    places = {patient: place for place, patient in enumerate(listing_order(sample.strata, strata, sample.seed))}
    rows = archive.photographs[archive.photographs["patient_group"].isin(places)].drop_duplicates("image_id")
    rows = rows.assign(place=rows["patient_group"].map(places)).sort_values(["place", "path"], kind="stable")
    crops = run.table("crops", ["image_id", "x", "y", "side"], framing=Framing.DISC.value)
    crops = crops[crops["image_id"].isin(rows["image_id"])]
    windows = {row.image_id: (row.x, row.y, row.side) for row in crops.itertuples()}
    first_batch = 1 + max((drawn.batch for drawn in sample.photographs), default=0)
    new = [
        DrawnPhotograph(
            image_id=row.image_id,
            image=row.path,
            cohort=row.cohort,
            patient_group=row.patient_group,
            patient=row.patient if row.has_patient_id else None,
            eye=row.eye,
            visit=row.visit,
            stratum=stratum_of[row.patient_group],
            batch=first_batch + row.place // PATIENTS_IN_A_BATCH,
            disc_window=windows.get(row.image_id),
        )
        for row in rows.astype(object).where(rows.notna(), None).itertuples()
    ]
    return sample.model_copy(update={"strata": strata, "photographs": [*sample.photographs, *new]})


def _listed(sample: GradingSample) -> pd.DataFrame:
    probabilities = {stratum.name: stratum.probability for stratum in sample.strata}
    return pd.DataFrame(
        drawn.model_dump(include={"image", "cohort", "patient", "stratum"})
        | {"sampling_probability": probabilities[drawn.stratum]}
        for drawn in sample.photographs
    )


def _tables(sample: GradingSample) -> dict[str, bytes]:
    """The blank sheet lacks the strata, which would tell a reader the scores."""
    listed = _listed(sample)
    blank = listed[["image", "cohort", "patient"]].assign(grade="")
    return {SAMPLE_TABLE: as_csv(listed, sample.synthetic), BLANK_SHEET: as_csv(blank, sample.synthetic)}


def _write(sample: GradingSample, earlier: GradingSample | None, findings: Findings) -> None:
    """Someone may have typed grades into a table, so one that was edited is kept under another name."""
    tables = _tables(sample)
    try:
        for name, written in _tables(earlier).items() if earlier else ():
            file = sample.folder / name
            if file.is_file() and file.read_bytes() not in (written, tables[name]):
                names = (file.with_stem(f"{file.stem}_edited_{number}") for number in count(1))
                kept = file.rename(next(free for free in names if not free.exists()))
                findings.warn(f"{name} had been edited, and is kept as {kept.name}.")
        write_sample(sample, tables)
    except OSError as error:
        fix = "Close its files in other programs, free some space, or choose another folder with --out"
        raise InputError(Problem(str(sample.folder), f"it cannot be written ({error.strerror})", fix)) from error
