"""`evaluate RUN`: a finished run's scores analysed again, with other settings, more readings or a graded sample."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from pipeline.analysis.analyse import analyse
from pipeline.analysis.phases import PROBES_OUTDATED
from pipeline.config.screening import ScreeningSettings
from pipeline.config.study_file import Terms
from pipeline.core.collection import without_cycle_collection
from pipeline.core.problems import Findings, InputError, Problem, counted
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION, ON_FEATURES
from pipeline.core.warning_kinds import Kind
from pipeline.intake.columns.dialect import Dialect
from pipeline.intake.grade_sheets import read_grade_sheet, with_readings
from pipeline.intake.graded_sample import collect_grades, with_grades
from pipeline.intake.model_files import note_model_files, noted_model_files
from pipeline.intake.screening import PROBABILITIES, RATIO_RANGE, ScoreRanges, state_screening
from pipeline.store.attributes import with_stored_attributes
from pipeline.store.observations import stored_observations
from pipeline.store.photograph_files import note_photograph_files, noted_photograph_files
from pipeline.store.reader import Run
from pipeline.store.samples import read_sample
from pipeline.store.schema import OBSERVATIONS, SCORES
from pipeline.store.tables import Tables, meta, of_analysis, warnings
from pipeline.store.writer import draft_run
from pipeline.study.grading.archive import Archive, archive_of_sample
from pipeline.tables.sheets import TableSource


@dataclass(frozen=True)
class Grading:
    """What readers have added since the run."""

    sample: Path | None
    sheet: TableSource | None
    terms: Terms  # of the sheet
    adjudicator: str | None
    labels_from_readers: Collection[str]


def reanalyse(
    run: Run, grading: Grading, out: Path, synthetic: bool, screening: ScreeningSettings, progress: Progress
) -> Path:
    """No network runs and no photograph is decoded. Closes `run`, and returns the new run's folder."""
    if run.description.combined:
        what = "it was combined from summaries, and has no scores to analyse"
        raise InputError(
            Problem(str(run.folder), what, "For other goals, give `fundusgap combine` the summaries again")
        )
    run.verify()
    tables, changed = _observations(run, grading, synthetic, screening, progress)
    from_readers = {row["cohort"] for row in tables["cohorts"] if row["labels_from_readers"]}
    relabelled = from_readers if "images" in changed else set()
    # A refitted last layer needs the features, which a run does not keep in full.
    refitted = [row for row in run.rows("local_updates", change=ON_FEATURES) if row["test_cohort"] not in relabelled]
    run.close()  # Its cache of the database would add to the peak of memory.
    with draft_run(out) as draft:
        draft.carry_over(run.folder, OBSERVATIONS - changed)
        note_model_files(noted_model_files(run.folder), draft.folder)
        note_photograph_files(noted_photograph_files(run.folder), draft.folder)
        if not relabelled and (run.folder / SCORES).is_file():
            draft.add_files({SCORES: run.folder / SCORES})
        results = analyse(tables, progress)
        rewritten = tables.without(*OBSERVATIONS - changed)
        return draft.publish(rewritten + results + Tables(local_updates=refitted))


@without_cycle_collection()
def _observations(
    run: Run, grading: Grading, synthetic: bool, screening: ScreeningSettings, progress: Progress
) -> tuple[Tables, set[str]]:
    """The observations to analyse, and the names of the tables among them that differ from the run's."""
    findings, stored = Findings(), stored_observations(run)
    graded = _graded(run, stored, grading, findings)
    findings.raise_errors()
    changed = {name for name, _ in graded.items()}
    tables = stored.without(*changed) + graded
    for cohort, altered in _outdated_probes(run, stored, graded):
        kept = Tables(probes=(row for row in tables["probes"] if row["image_id"] not in altered))
        tables = (
            tables.without("probes")
            + kept
            + warnings(PROBES_OUTDATED.format(cohort=cohort), kind=Kind.STRESS_FAILURES, cohort=cohort)
        )
        changed.add("probes")
    stated = run.description.screening
    tables += state_screening(screening, tables, _score_ranges(run), findings, stated, f"run {run.description.run}")
    findings.raise_errors()
    tables += meta(analysed_from=run.description.run, synthetic=bool(synthetic) or run.synthetic)
    tables = with_stored_attributes(tables, progress) + of_analysis(warnings(*findings.warnings))
    return tables, changed | {"meta", "warnings", "attributes"}


def _graded(run: Run, stored: Tables, grading: Grading, findings: Findings) -> Tables:
    """The tables that the grades change, each whole."""
    dialect = Dialect(grading.terms, "--column, --value or --ignore-column", findings)
    if grading.sample is None:
        if grading.sheet is None:
            return Tables()
        photographs = Archive.of(run).photographs
        readings = read_grade_sheet(grading.sheet, photographs, (), dialect, findings)
        return with_readings(stored, photographs, readings, grading.labels_from_readers, findings)
    sample = read_sample(grading.sample)
    archive = archive_of_sample(run, sample)
    sample.require_unchanged()
    if lost := [drawn.image for drawn in sample.missing_photographs() if drawn.file]:
        what = f"{counted(len(lost), 'drawn photograph')} could not be found, to check that they are unchanged."
        findings.warn(what, lost, kind=Kind.DOUBTFUL_FILES)
    readings, drawn = [], [photograph.image_id for photograph in sample.photographs]
    if grading.sheet is not None:
        readings = read_grade_sheet(grading.sheet, archive.photographs, drawn, dialect, findings)
    findings.raise_errors()
    return with_grades(stored, archive, sample, collect_grades(sample, readings, grading.adjudicator, findings))


def _outdated_probes(run: Run, stored: Tables, graded: Tables) -> Iterator[tuple[str, set[str]]]:
    """Each sampled cohort that gets new labels, with the ids that were probed because they had an earlier one.

    Those photographs stood for the cohort by their earlier weights, and do not by the new ones.
    """
    if not stored["probes"]:
        return
    labels = {row["image_id"]: row["label"] for row in stored["images"]}
    relabelled = {row["image_id"] for row in graded["images"] if row["label"] != labels[row["image_id"]]}
    probed = {row["image_id"] for row in stored["probes"]}
    for cohort, image_ids in run.table("sampling_weights", ["cohort", "image_id"]).groupby("cohort")["image_id"]:
        altered = probed.intersection(image_ids)
        if altered and all(map(labels.get, altered)) and not relabelled.isdisjoint(image_ids):
            yield cohort, altered


def _score_ranges(run: Run) -> ScoreRanges:
    if run.description.tests_cup_ratio:
        return RATIO_RANGE
    scores = run.table("predictions", ["model", "score"]).groupby("model")["score"].agg(["min", "max"])
    return {
        row["model"]: PROBABILITIES if row["probabilities"] else tuple(scores.loc[row["model"]])
        for row in run.rows("models", task=CLASSIFICATION)
        if row["probabilities"] or row["model"] in scores.index
    }
