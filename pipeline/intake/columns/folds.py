"""The `fold` column of a score table, whose scores then come from a different model in each fold."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from pipeline.core.problems import Findings, some_of
from pipeline.core.vocabulary import CLASSIFICATION, FIRST_FOLD, LABELS, TEST
from pipeline.stats.folds import LARGEST_FACTOR
from pipeline.store.tables import Tables, meta
from pipeline.study.photographs import Photograph
from pipeline.tables.cells import MISSING_WORDS, as_number
from pipeline.tables.reading import Table

FOLD, VARIANCE_FACTOR = "fold", "fold_variance_factor"


@dataclass
class StatedFolds:
    names: dict[str, str] = field(default_factory=dict)  # by image id, for test photographs
    factors: dict[tuple[str, str], float] = field(default_factory=dict)  # by model and cohort, where the table has them

    def in_several_folds(self, groups: Mapping[str, str]) -> list[str]:
        """The photographs of patients who are tested in one fold, and so were trained on in their other."""
        of_patient = defaultdict(set)
        for image_id, name in self.names.items():
            of_patient[groups[image_id]].add(name)
        return [image_id for image_id in self.names if len(of_patient[groups[image_id]]) > 1]

    def describe(
        self, photographs: Mapping[str, Photograph], trained_on: Mapping[str, list[str]], findings: Findings
    ) -> Tables:
        """Where no factor is stated, a cohort that the model may have learnt from gets the largest possible."""
        labels: dict[str, dict[str, set[str | None]]] = defaultdict(lambda: defaultdict(set))
        for image_id, name in self.names.items():
            labels[photographs[image_id].cohort][name].add(photographs[image_id].label)
        folded = [cohort for cohort, folds in labels.items() if len(folds) > 1]
        cohorts = [
            cohort
            for cohort in folded
            if 2 * sum(found >= set(LABELS) for found in labels[cohort].values()) > len(labels[cohort])
        ]
        if pooled := [cohort for cohort in folded if cohort not in cohorts]:
            findings.warn(
                f"Most folds of {some_of(pooled)} lack one of the labels, so its scores are ranked as if one model "
                "gave them all, which tends to lower the AUROC."
            )
        if not cohorts:
            return Tables()
        names = sorted({name for cohort in cohorts for name in labels[cohort]}, key=lambda name: (len(name), name))
        numbers = {name: number for number, name in enumerate(names, FIRST_FOLD)}
        folds = (
            {
                "task": CLASSIFICATION,
                "cohort": cohort,
                "image_id": image_id,
                "fold": numbers[name],
                "first_fold_split": TEST,
            }
            for image_id, name in self.names.items()
            if (cohort := photographs[image_id].cohort) in cohorts
        )
        variances = (
            {"model": model, "cohort": cohort, "factor": self.factors.get((model, cohort), assumed)}
            for model, training_cohorts in trained_on.items()
            for cohort in cohorts
            for assumed in [LARGEST_FACTOR if cohort in training_cohorts or not training_cohorts else 1]
        )
        return meta(folds=len(names)) + Tables(folds=folds, fold_variances=variances)


def folds_of(table: Table) -> list[str | None]:
    return [None if name.casefold() in MISSING_WORDS else name for name in table.names(FOLD)]


def variance_factors(table: Table, findings: Findings) -> dict[tuple[str, str], float]:
    """By model and cohort, as the export of a cross-validated run states them."""
    factors: dict[tuple[str, str], float] = {}
    if VARIANCE_FACTOR not in table.columns:
        return factors
    places = zip(table.names("model"), table.names("cohort"), strict=True)
    for row, place, cell in zip(table.rows, places, table.columns[VARIANCE_FACTOR], strict=True):
        if cell.casefold() not in MISSING_WORDS:
            factor = as_number(cell) or 0
            if not 1 <= factor <= LARGEST_FACTOR or factors.setdefault(place, factor) != factor:
                fix = "Give one number from 1 to 2 for each model and cohort, or remove the column"
                findings.error(table.file, f"{VARIANCE_FACTOR} is {cell!r}", fix, row)
    return factors
