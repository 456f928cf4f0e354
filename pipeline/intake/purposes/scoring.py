"""The study of `score`: one cohort that is added to a finished run, to be tested by that run's models."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from safetensors import SafetensorError, safe_open

from pipeline.config.settings import Settings
from pipeline.config.study_file import check_cohort_name, check_sharing
from pipeline.core.problems import Findings, InputError, Problem
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION, CUP_RATIO, SEGMENTATION, TEST
from pipeline.intake.checked_study import Purpose
from pipeline.intake.data import Data, read_data
from pipeline.store.reader import Run
from pipeline.store.schema import WEIGHTS
from pipeline.study.earlier_run import crops_by_finder, patient_ids_of, with_known_patients
from pipeline.study.groups import patient_groups
from pipeline.study.photographs import Use
from pipeline.study.study import EarlierRun, Study


@dataclass(frozen=True)
class Scoring(Purpose):
    data: Data
    cohort: str
    run: Run
    models: Collection[str] = ()  # the run's models that are wanted, if not all are
    by_finder: bool = False

    def read(self, findings: Findings) -> Study:
        """Every photograph is of the classification task, even with no classifier, since that gets it its features."""
        run, name = self.run, self.cohort
        _require_weights(run)
        run.verify()
        check_cohort_name(name, "--cohort", findings)
        earlier_cohorts = run.table("cohorts")["cohort"].tolist()
        if name.casefold() in map(str.casefold, earlier_cohorts):
            findings.error("--cohort", f"the run has a cohort {name!r} already", "Choose another name")
        findings.raise_errors()
        study = read_data(self.data, findings, cohort=name)
        check_sharing(study.file.cohorts[name], [*earlier_cohorts, name], str(study.path), findings)
        tested = {"test_only": True, CLASSIFICATION: [study.path.name], SEGMENTATION: [study.path.name]}
        cohorts = {name: study.file.cohorts[name].model_copy(update=tested)}
        return replace(
            study,
            file=study.file.model_copy(update={"cohorts": cohorts, "seed": run.description.seed or 0}),
            settings=Settings.model_validate_json(run.description.settings_json),
            uses=[Use(CLASSIFICATION, name, image_id) for image_id in study.photographs],
            earlier_run=EarlierRun(
                patient_ids_of(run),
                {cohort for row in run.rows("models") if row["weights"] for cohort in row["trained_on"]},
                max((row["copy_set"] for row in run.rows("copies")), default=0),
                self.by_finder or crops_by_finder(run),
                bool(run.description.cup_masks),
            ),
        )

    def assign(self, study: Study, findings: Findings, progress: Progress) -> Study:
        study = super().assign(study, findings, progress)
        readable = study.readable_photographs
        segmenters = {row["model"] for row in self.run.rows("models", task=SEGMENTATION) if row["weights"]}
        masked = [photograph for photograph in readable if photograph.disc_mask and not photograph.model_labelled_mask]
        if segmenters.intersection(self.models or segmenters):
            segmented = {Use(SEGMENTATION, self.cohort, photograph.id): TEST for photograph in masked}
            study = replace(study, splits=study.splits | segmented)
        # An unreadable photograph stays apart from its patient.
        groups = {image_id: image_id for image_id in study.photographs} | patient_groups(readable, study.copies)
        readings = [reading for reading in study.readings if study.photographs[reading.image_id].readable]
        return with_known_patients(replace(study, groups=groups, readings=readings), self.run, progress)


def _require_weights(run: Run) -> None:
    description = run.description
    without_weights = [CUP_RATIO] if description.tests_cup_ratio else list(description.supplied_models)
    files = run.table("models").loc[lambda rows: ~rows["model"].isin(without_weights), "weights"]
    if run.pseudonymised or files.isna().any() or not all((run.folder / file).is_file() for file in files):
        fix = "Name results that `fundusgap run` wrote, with their weights folder: `evaluate` and exports keep none"
        raise InputError(Problem(str(run.folder), "this run has no weights to score with", fix))
    for file in sorted(run.folder.glob(f"{WEIGHTS}/*.safetensors")):
        try:
            safe_open(file, "numpy")
        except SafetensorError:
            raise InputError(Problem(str(file), "it is damaged", "Restore it, or run the study again")) from None
