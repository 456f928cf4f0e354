"""What of a cohort's results may leave the site: no group of fewer than ten patients, shown or found by subtraction.

Sensitivity describes a group's patients with glaucoma, and specificity the others, so each label is held to that limit.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from pipeline.analysis.screening.subgroups import Levels, groupings
from pipeline.analysis.sites.results import CohortResults, estimates_of, grouped
from pipeline.config.summary_file import CohortResult, SubgroupResult
from pipeline.core.arrays import Flags, Integers, Row
from pipeline.core.screening_terms import Handling, Unit
from pipeline.core.site_terms import FEWEST_PATIENTS_IN_A_SUMMARY as FEWEST
from pipeline.stats.bands import OTHER

MOST_LEVELS = 8  # of one attribute, so that a summary stays short enough to read


def without_small_labels(result: CohortResult) -> CohortResult | None:
    """Where one label is too rare, only the other's count and rate leave. None where both are."""
    counts = {"sensitivity": "with_glaucoma", "specificity": "without_glaucoma"}
    kept = [metric for metric, count in counts.items() if getattr(result, count) >= FEWEST]
    if len(kept) == len(counts):
        return result
    if not kept:
        return None
    content = result.model_dump()
    for part in (*content["models"], *content["differences"]):
        part["estimates"] = {metric: estimate for metric, estimate in part["estimates"].items() if metric in kept}
    withheld = ["photographs", *(count for metric, count in counts.items() if metric not in kept)]
    return CohortResult.model_validate(content | dict.fromkeys(withheld))


def with_subgroups(result: CohortResult, results: CohortResults, levels: Levels, stored: Iterable[Row]) -> CohortResult:
    """`stored` has the cohort's rows of `subgroups` for the AUROC.

    Without patient ids there are none, since ten photographs could be one patient's. Nor are there where the models
    were tested on different patients, since their counts could be subtracted.
    """
    tests, aurocs = results.tests[result.cohort], grouped(stored, "model", "attribute", "level")
    first, *others = tests.values()
    same_patients = all(np.array_equal(first.image_rows, other.image_rows) for other in others)
    if results.unit != Unit.PATIENT or result.photographs is None or not same_patients:
        return result
    glaucoma = first.referrals(Unit.PATIENT, Handling.REFERRED).glaucoma
    # No other site has the same sources.
    candidates = [group for group in groupings(first, levels, Unit.PATIENT) if group.attribute != "source"]
    shareable = shareable_groups(glaucoma, {grouping.attribute: grouping.members for grouping in candidates})

    def subgroups(model: str) -> Iterator[SubgroupResult]:
        for (attribute, level), members in shareable.items():
            yield SubgroupResult(
                attribute=attribute,
                level=level,
                with_glaucoma=int((members & glaucoma).sum()),
                without_glaucoma=int((members & ~glaucoma).sum()),
                estimates=estimates_of([*aurocs[model, attribute, level], *results.rates(tests[model], members)]),
            )

    return result.changed(models=[model.changed(subgroups=list(subgroups(model.name))) for model in result.models])


def shareable_groups(glaucoma: Flags, attributes: Mapping[str, Mapping[str, Flags]]) -> dict[tuple[str, str], Flags]:
    """The members of each attribute and level that may leave. All flags are over patients.

    An attribute is withheld whole if, set against an earlier one, it would single out a small group.
    """
    shareable: dict[tuple[str, str], Flags] = {}
    partitions: list[Flags] = []
    for attribute, members in attributes.items():
        levels = _large_levels(glaucoma, members)
        partition = np.stack([*levels.values(), _rest(glaucoma, levels)])
        if levels and not any(_subtraction_reveals(glaucoma, partition, earlier) for earlier in partitions):
            shareable |= {(attribute, level): flags for level, flags in levels.items()}
            partitions.append(partition)
    return shareable


def _large_levels(glaucoma: Flags, members: Mapping[str, Flags]) -> dict[str, Flags]:
    """The whole cohort minus the levels that leave is a group too, so the smallest are withheld until it is large."""
    large = [level for level, flags in members.items() if level != OTHER and _by_label(glaucoma, flags).min() >= FEWEST]
    kept = sorted(large, key=lambda level: -members[level].sum())[:MOST_LEVELS]
    while True:
        levels = {level: flags for level, flags in members.items() if level in kept}
        if not kept or not _any_small(_by_label(glaucoma, _rest(glaucoma, levels))):
            return levels
        kept.pop()


def _subtraction_reveals(glaucoma: Flags, partition_a: Flags, partition_b: Flags) -> bool:
    """Whether some levels of one attribute, less the levels of the other that lie within them, leave a small group."""
    for label in (glaucoma, ~glaucoma):
        crossed = partition_a[:, label].astype(int) @ partition_b[:, label].T
        for table in (crossed, crossed.T):
            unions = (np.arange(2 ** len(table))[:, None] >> np.arange(len(table))) & 1  # every set of its rows
            within = unions @ table
            if _any_small((within > 0) @ table.sum(axis=0) - within.sum(axis=1)):
                return True
    return False


def _rest(glaucoma: Flags, levels: Mapping[str, Flags]) -> Flags:
    return ~np.logical_or.reduce([np.zeros_like(glaucoma), *levels.values()])


def _by_label(glaucoma: Flags, members: Flags) -> Integers:
    return np.bincount(glaucoma[members], minlength=2)


def _any_small(counts: Integers) -> bool:
    return bool(((counts > 0) & (counts < FEWEST)).any())
