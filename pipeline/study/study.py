"""A checked study: its photographs, and who trains and is tested on which. Every command works from one."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pipeline.config.model_file import ModelFile
from pipeline.config.screening import ScreeningSettings
from pipeline.config.settings import Settings
from pipeline.config.study_file import StudyFile
from pipeline.core.problems import Notice
from pipeline.core.vocabulary import CLASSIFICATION, FIRST_FOLD, POOLED, SEGMENTATION, SPLITS, TASKS, TRAIN
from pipeline.study.groups import Place
from pipeline.study.photographs import Copies, Photograph, Use
from pipeline.study.readings import Reading
from pipeline.study.seen_in_training import Seen
from pipeline.study.supplied_scores import SuppliedScores

if TYPE_CHECKING:
    from pipeline.imaging.vessels import PatternLike


@dataclass(frozen=True)
class EarlierRun:
    """What a study needs to know of the finished run that its cohort is added to."""

    patient_ids: dict[Place, set[str]]
    training_cohorts: set[str]
    last_copy_set: int
    crops_by_finder: bool
    trained_a_cup_segmenter: bool  # as earlier releases did, in place of the built-in one


@dataclass(frozen=True)
class Study:
    path: Path  # of the study file, or else of the first table or folder
    file: StudyFile
    settings: Settings
    photographs: dict[str, Photograph]
    uses: list[Use]  # all that the tables list, whether they get a split or are left out
    readings: list[Reading]
    complete: bool = True  # False where a table has errors
    groups: dict[str, str] = field(default_factory=dict)  # the patient group of each image id
    copies: list[Copies] = field(default_factory=list)
    vessel_patterns: "dict[str, PatternLike]" = field(default_factory=dict)  # by image id, to find copies by
    splits: dict[Use, str] = field(default_factory=dict)
    left_out: dict[Use, str] = field(default_factory=dict)  # with the reason
    split_notes: list[Notice] = field(default_factory=list)  # These tell of earlier runs, and not of the study.
    model_files: dict[Path, ModelFile] = field(default_factory=dict)  # of the user's own models
    folds: dict[Use, int] = field(default_factory=dict)  # in which each photograph is tested
    fold_splits: dict[int, dict[Use, str]] = field(default_factory=dict)  # of classification, by fold
    seen: Seen = field(default_factory=set)  # by models that were trained before this study
    scores: SuppliedScores | None = None  # where a score table stands in for photographs and models
    earlier_run: EarlierRun | None = None

    @property
    def readable_photographs(self) -> list[Photograph]:
        """The photographs that can be read, in the order of their tables."""
        return [photograph for photograph in self.photographs.values() if photograph.readable]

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
        """Each model that the study trains, with the cohorts that it trains on. One cohort needs no pooled model."""
        cohorts = [name for name in self.cohorts(task) if not self.file.cohorts[name].test_only]
        pooled = {POOLED: cohorts} if len(cohorts) > 1 else {}
        if pooled and task == SEGMENTATION and self.settings.segmenters == POOLED:
            return pooled
        return {name: [name] for name in cohorts} | pooled

    @property
    def trains(self) -> bool:
        return any(map(self.models, TASKS))

    @property
    def trained_elsewhere(self) -> dict[str, list[str]]:
        """Each of the user's own classifiers, with the cohorts that it is `trained_on`."""
        if self.scores:
            return self.scores.trained_on
        return {model.name: model.trained_on for model in self.model_files.values()}

    @property
    def classifiers(self) -> list[str]:
        """The classifiers that the study trains, and the user's own."""
        return [*self.models(CLASSIFICATION), *self.trained_elsewhere]

    @property
    def screening(self) -> ScreeningSettings:
        """The study file's screening settings, over the thresholds that model files give."""
        thresholds = {model.name: model.threshold for model in self.model_files.values() if model.threshold is not None}
        return ScreeningSettings(thresholds=thresholds).overridden_by(self.file.screening)

    @property
    def crops_by_finder(self) -> bool:
        if self.earlier_run:
            return self.earlier_run.crops_by_finder
        by = self.settings.crop.by
        return not self.scores and (by == "finder" or (by == "auto" and not self.models(SEGMENTATION)))

    def classifier_trained_on(self, model: str, image_id: str) -> bool:
        """Whether the model was trained on that photograph or on its patient."""
        seen_before = (CLASSIFICATION, model, image_id) in self.seen
        return seen_before or self.groups[image_id] in self._training_patients.get(model, ())

    @cached_property
    def _training_patients(self) -> dict[str, set[str]]:
        return {
            model: {self.groups[member.id] for member in self.members(CLASSIFICATION, cohorts, (TRAIN,))}
            for model, cohorts in self.models(CLASSIFICATION).items()
        }

    def members(
        self, task: str, cohorts: Collection[str] | None = None, splits: tuple[str, ...] = SPLITS
    ) -> list[Photograph]:
        """Photographs in the order of their ids, so that the order of a manifest's rows changes no result."""
        places = product([task], self.file.cohorts if cohorts is None else cohorts, splits)
        ids = {image_id for place in places for image_id in self._image_ids.get(place, ())}
        return [self.photographs[image_id] for image_id in sorted(ids)]

    @cached_property
    def _image_ids(self) -> dict[tuple[str, str, str], list[str]]:
        """By task, cohort and split."""
        ids = defaultdict(list)
        for use, split in self.splits.items():
            ids[use.task, use.cohort, split].append(use.image_id)
        return ids
