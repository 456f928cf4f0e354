"""A checked study: its photographs, and who trains and is tested on which."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from pipeline.config.model_file import ModelFile
from pipeline.config.screening import ScreeningSettings
from pipeline.config.settings import Settings
from pipeline.config.study_file import StudyFile
from pipeline.core.problems import Notice
from pipeline.core.vocabulary import CLASSIFICATION, FIRST_FOLD, POOLED, SEGMENTATION, SPLITS, TRAIN
from pipeline.study.copies import Copies
from pipeline.study.photographs import Photograph, Use
from pipeline.study.readings import Reading
from pipeline.study.seen_in_training import Seen


@dataclass(frozen=True)
class Study:
    path: Path
    file: StudyFile
    settings: Settings
    photographs: dict[str, Photograph]
    groups: dict[str, str]
    copies: list[Copies]
    splits: dict[Use, str]
    left_out: dict[Use, str]  # with the reason
    readings: list[Reading]
    split_notes: list[Notice]  # apart from the other warnings, since they tell of earlier runs and not of the study
    model_files: dict[Path, ModelFile] = field(default_factory=dict)  # of the user's own models
    folds: dict[Use, int] = field(default_factory=dict)  # in which each is tested
    fold_splits: dict[int, dict[Use, str]] = field(default_factory=dict)  # of classification, by fold
    seen: Seen = field(default_factory=set)  # by the user's own models, in `validate`

    @property
    def fold_numbers(self) -> list[int]:
        return list(self.fold_splits) or [FIRST_FOLD]

    def in_fold(self, fold: int = FIRST_FOLD) -> Self:
        """The study as that fold's classifiers know it."""
        if not self.folds:
            return self
        others = {use: split for use, split in self.splits.items() if use.task != CLASSIFICATION}
        return replace(self, splits=others | self.fold_splits[fold])

    def with_settings(self, **values: object) -> Self:
        return replace(self, settings=self.settings.changed(**values))

    def cohorts(self, task: str) -> list[str]:
        return [name for name, cohort in self.file.cohorts.items() if getattr(cohort, task)]

    def models(self, task: str) -> dict[str, list[str]]:
        """Each model with the cohorts that it trains on. One cohort needs no pooled model."""
        cohorts = [name for name in self.cohorts(task) if not self.file.cohorts[name].test_only]
        pooled = {POOLED: cohorts} if len(cohorts) > 1 else {}
        if pooled and task == SEGMENTATION and self.settings.segmenters == POOLED:
            return pooled
        return {name: [name] for name in cohorts} | pooled

    @property
    def classifiers(self) -> list[str]:
        """Those that it trains, and the user's own."""
        return [*self.models(CLASSIFICATION), *(each.name for each in self.model_files.values())]

    @property
    def screening(self) -> ScreeningSettings:
        """The study file's, over the thresholds of its models' makers."""
        makers = {each.name: each.threshold for each in self.model_files.values() if each.threshold is not None}
        return ScreeningSettings(thresholds=makers).overridden_by(self.file.screening)

    @property
    def crops_by_finder(self) -> bool:
        by = self.settings.crop.by
        return by == "finder" or (by == "auto" and not self.models(SEGMENTATION))

    def classifier_trained_on(self, model: str, image_id: str) -> bool:
        """On that photograph or on its patient."""
        return self.groups[image_id] in self._training_patients[model]

    @cached_property
    def _training_patients(self) -> dict[str, set[str]]:
        return {
            model: {self.groups[each.id] for each in self.members(CLASSIFICATION, cohorts, (TRAIN,))}
            for model, cohorts in self.models(CLASSIFICATION).items()
        }

    def members(
        self, task: str, cohorts: list[str] | None = None, splits: tuple[str, ...] = SPLITS
    ) -> list[Photograph]:
        """In the order of their ids, so that the order of a manifest's rows changes no result."""
        ids = {
            use.image_id
            for use, split in self.splits.items()
            if use.task == task and split in splits and (cohorts is None or use.cohort in cohorts)
        }
        return [self.photographs[image_id] for image_id in sorted(ids)]
