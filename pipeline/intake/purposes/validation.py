"""The study of `validate`: every photograph is a test photograph, with a label or without."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.config.profiles import FAST, resolve_settings
from pipeline.core.problems import Findings
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.intake.checked_study import Purpose
from pipeline.intake.data import Data, read_data, with_model_files
from pipeline.intake.model_files import read_model_files
from pipeline.store.description import VALIDATE
from pipeline.study.groups import patient_groups
from pipeline.study.seen_in_training import refuse_unread_split
from pipeline.study.study import Study
from pipeline.study.training_rows import seen_by_outside_models
from pipeline.tables import spellings

_TAKEN_OVER = ("why", "shift", "precision")  # of a study file's settings


@dataclass(frozen=True)
class Validation(Purpose):
    data: Data
    models: Sequence[Path]
    out: Path

    def read(self, findings: Findings) -> Study:
        """Read the study. Its settings are those of the profile `fast`, whose backbone measures shift."""
        read_model_files(self.models)  # Their faults are the quickest to find.
        study = read_data(self.data, findings)
        findings.raise_errors()
        given = {key: value for key, value in study.file.settings.items() if key in _TAKEN_OVER}
        given |= {"remedies": [], "why": {"most_photographs": 200} | given.get("why", {})}
        cohorts = {
            name: cohort.model_copy(update={"test_only": True, "segmentation": []})
            for name, cohort in study.file.cohorts.items()
            if cohort.classification
        }
        file = study.file.model_copy(update={"name": self.out.resolve().name, "profile": VALIDATE, "cohorts": cohorts})
        uses = [use for use in study.uses if use.task == CLASSIFICATION]
        photographs = {use.image_id: study.photographs[use.image_id] for use in uses}
        study = replace(study, file=file, settings=resolve_settings(FAST, given), photographs=photographs, uses=uses)
        study = with_model_files(study, findings, self.models)
        if study.model_files:  # The cup-to-disc ratio learnt from none of the user's training rows.
            _refuse_unread_splits(study, findings)
        findings.raise_errors()
        # Enough to check the screening flags by, before the photographs are opened.
        return replace(study, groups=patient_groups(photographs.values()))

    def assign(self, study: Study, findings: Findings, progress: Progress) -> Study:
        study = super().assign(study, findings, progress)
        return replace(study, seen=seen_by_outside_models(study, (use.image_id for use in study.splits)))


def _refuse_unread_splits(study: Study, findings: Findings) -> None:
    attributes: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))  # by manifest and heading
    for photograph in study.photographs.values():
        for name, cell in photograph.attributes.items():
            attributes[photograph.listed_in][name].add(cell)
    with_split = {study.photographs[use.image_id].listed_in for use in study.uses if use.given_split}
    for manifest in attributes.keys() - with_split:
        refuse_unread_split(manifest, attributes[manifest], spellings.SPLIT, findings)
