"""Train, validation and test, by patient, stratified by label and source, from the seed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pipeline.config.settings import Recipe, Settings
from pipeline.core.problems import Findings, counted, some_of
from pipeline.core.seeds import seed_for
from pipeline.core.vocabulary import CLASSIFICATION, SPLITS, TASKS, TEST, TRAIN, VALIDATION
from pipeline.core.warning_kinds import Kind
from pipeline.store.schema import SPLIT_TABLE
from pipeline.study.earlier_splits import EarlierSplits
from pipeline.study.photographs import Photograph, Use
from pipeline.study.study import Study


@dataclass
class Unit:
    """Uses that must share a split: one patient within a task, or within both if a cohort uses them for both."""

    group: str
    uses: list[Use]
    split: str | None = None
    earlier: str | None = None

    @property
    def places(self) -> tuple[tuple[str, str], ...]:
        return tuple(sorted({(use.task, use.cohort) for use in self.uses}))

    @property
    def classified(self) -> bool:
        return any(use.task == CLASSIFICATION for use in self.uses)


def assign_splits(
    uses: Sequence[Use],
    photographs: Mapping[str, Photograph],
    groups: Mapping[str, str],
    test_only: Collection[str],
    settings: Settings,
    seed: int,
    findings: Findings,
    earlier: EarlierSplits | None = None,
) -> dict[Use, str]:
    units = _units(uses, groups)
    for unit in units:
        had = {earlier.of(use, photographs[use.image_id]) for use in unit.uses if earlier} - {None}
        # One who was in several is dealt anew: after ids are added, the most held-out would take nearly everyone.
        unit.earlier = had.pop() if len(had) == 1 else None
    _obey_given_splits(units, photographs, test_only, findings)

    def deal(free: list[Unit], splits: tuple[str, ...]) -> None:
        for stratum in stratified(free, photographs, seed):
            assign(stratum, settings.classification if stratum[0].classified else settings.segmentation, splits)

    deal([unit for unit in units if unit.split is None], SPLITS)
    validated = {place for unit in units if unit.split == VALIDATION for place in unit.places}
    lacking = [unit for unit in units if unit.split == TRAIN and not validated.issuperset(unit.places)]
    if given := [unit for unit in lacking if any(use.given_split for use in unit.uses)]:
        deal(given, (TRAIN, VALIDATION))
        cohorts = some_of(sorted({use.cohort for unit in given for use in unit.uses}))
        findings.warn(
            f"The given split of {cohorts} has no validation set, so one was drawn from its training patients.",
            kind=Kind.SPLITS,
        )
    return {use: unit.split for unit in units for use in unit.uses if unit.split}


def stratified(units: Sequence[Unit], photographs: Mapping[str, Photograph], seed: int) -> list[list[Unit]]:
    """By cohorts and labels. Each stratum is sorted by source, and within a source at random."""
    strata = defaultdict(list)
    for unit in units:
        members = [photographs[use.image_id] for use in unit.uses]
        labels = sorted({member.label or "" for member in members}) if unit.classified else []
        sources = sorted({member.source for member in members})
        strata[unit.places, tuple(labels)].append(((sources, seed_for(seed, unit.group), unit.group), unit))
    return [[unit for _, unit in sorted(strata[key], key=lambda pair: pair[0])] for key in sorted(strata)]


def report_kept_splits(study: Study, earlier: EarlierSplits, as_first_run: Mapping[Use, str], notes: Findings) -> None:
    """Nothing where the splits are those of a first run and nobody is new, as when a study is only run again."""
    dealt = {
        use: split
        for use, split in study.splits.items()
        if not study.file.cohorts[use.cohort].test_only and use not in study.folds
    }
    before = {use: earlier.of(use, study.photographs[use.image_id]) for use in dealt}
    known = {study.groups[use.image_id] for use, split in before.items() if split}
    moved = {study.groups[use.image_id] for use, split in before.items() if split and split != dealt[use]}
    new = {study.groups[use.image_id] for use in dealt} - known
    if not known or (not new and not moved and all(as_first_run[use] == dealt[use] for use in dealt)):
        return
    message = f"Kept the earlier split of {counted(len(known - moved), 'patient')}, from {earlier.origin}"
    message += (f", and assigned {counted(len(new), 'new patient')} to splits" if new else "") + "."
    if moved:
        message += (
            f" Moved {counted(len(moved), 'patient')}, because of a given split, a test_only cohort, or photographs "
            "that now count as one patient's."
        )
    if not study.file.splits and not study.folds:  # With folds, such a file is refused.
        message += (
            f' To repeat this run elsewhere, add splits = "{SPLIT_TABLE}" to the study file, with the {SPLIT_TABLE} '
            "in the run's folder. To split everyone anew, choose another seed or another --out."
        )
    notes.warn(message, kind=Kind.SPLITS)


def _most_held_out(splits: Collection[str | None]) -> str | None:
    return next((split for split in reversed(SPLITS) if split in splits), None)


def _units(uses: Sequence[Use], groups: Mapping[str, str]) -> list[Unit]:
    by_group = defaultdict(list)
    for use in uses:
        by_group[groups[use.image_id]].append(use)
    units = []
    for group, members in by_group.items():
        by_task = [[use for use in members if use.task == task] for task in TASKS]
        if set.intersection(*({use.cohort for use in task_uses} for task_uses in by_task)):
            by_task = [members]
        units += [Unit(group, task_uses) for task_uses in by_task if task_uses]
    return units


def _obey_given_splits(
    units: list[Unit], photographs: Mapping[str, Photograph], test_only: Collection[str], findings: Findings
) -> None:
    """Where demands on one patient conflict, the most held-out wins: no test photograph is ever trained on."""
    divided = []
    for unit in units:
        given = {TEST if use.cohort in test_only else use.given_split for use in unit.uses} - {None}
        unit.split = _most_held_out(given)
        if len(given) > 1:
            divided.append(photographs[unit.uses[0].image_id].name)
    if divided:
        findings.warn(
            f"The given split divides {counted(len(divided), 'patient')}. "
            "All their photographs were moved to the most held-out of their splits.",
            divided,
            kind=Kind.SPLITS,
        )


def assign(units: list[Unit], recipe: Recipe, splits: tuple[str, ...]) -> None:
    """Earlier patients keep their split, and each other in turn goes to the one that is furthest behind its share.

    The patients come sorted by source, so each source is divided in those shares too, to within a patient or two.
    """
    shares = {
        TRAIN: 1 - recipe.validation_share - recipe.test_share,
        TEST: recipe.test_share,
        VALIDATION: recipe.validation_share,
    }
    shares = {split: share for split, share in shares.items() if split in splits}
    total = sum(shares.values())
    dealt: Counter[str] = Counter()
    for number, unit in enumerate(sorted(units, key=lambda unit: unit.earlier not in splits), 1):
        empty = [split for split in shares if not dealt[split]]
        if unit.earlier is not None and unit.earlier in splits:
            unit.split = unit.earlier
        elif len(empty) > len(units) - number:
            unit.split = empty[0]
        else:
            unit.split = max(shares, key=lambda split: shares[split] / total * number - dealt[split])
        dealt[unit.split] += 1
