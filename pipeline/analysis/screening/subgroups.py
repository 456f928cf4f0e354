"""Does a model serve every subgroup alike? Its rates, and its ungradable photographs, level by level."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.analysis.comparisons import with_holm
from pipeline.analysis.screening.screened import Screened
from pipeline.core.arrays import Flags, Integers, Row
from pipeline.core.screening_terms import GRADABLE, Handling, Unit
from pipeline.core.vocabulary import GLAUCOMA, NORMAL, THRESHOLD_METRICS
from pipeline.stats.comparisons import correlated
from pipeline.stats.screening import NO_GLAUCOMA, NO_NORMAL

Levels = Mapping[str, pd.Categorical]  # by attribute, a level for every row of `images`
LABEL = "label"


@dataclass(frozen=True)
class Grouping:
    attribute: str
    members: dict[str, Flags]  # by level, over the entries of `Referrals`
    unplaced: int  # with no value, or with several


def groupings(screened: Screened, levels: Levels, unit: Unit) -> Iterator[Grouping]:
    """The groupings with two levels or more. By patient, a grouping in which most patients have several levels, as eye,
    is passed over.
    """
    for attribute, level_of_image in levels.items():
        codes = level_of_image.codes[screened.image_rows].astype(int)
        if attribute == GRADABLE or codes.min() == codes.max():
            continue
        if unit == Unit.PATIENT:
            codes, several = _of_patients(codes, screened.patients)
            if 2 * several > several + (codes >= 0).sum():
                continue
        present = np.unique(codes[codes >= 0])
        if len(present) > 1:
            of_entries = codes[screened.visits.patients] if unit == Unit.PATIENT else codes
            members = {level_of_image.categories[code]: of_entries == code for code in present}
            yield Grouping(attribute, members, int((codes < 0).sum()))


def _of_patients(codes: Integers, patients: Integers) -> tuple[Integers, int]:
    """−1 for a patient with no level or with several, and how many have several."""
    highest, lowest = np.full(patients.max() + 1, -1), np.full(patients.max() + 1, codes.max())
    np.maximum.at(highest, patients, codes)
    np.minimum.at(lowest, patients[codes >= 0], codes[codes >= 0])
    return np.where(highest == lowest, highest, -1), int((highest > lowest).sum())


def fairness_rows(screened: Screened, unit: Unit, handling: Handling, levels: Levels) -> Iterator[Row]:
    """Each level minus the largest, which is chosen by size alone."""
    referrals, rows = screened.referrals(unit, handling), []
    labels = (
        (referrals.glaucoma, referrals.referred, NO_GLAUCOMA),
        (~referrals.glaucoma, 1 - referrals.referred, NO_NORMAL),
    )
    weights = 1 if referrals.design is None else referrals.design.weights
    for grouping in groupings(screened, levels, unit) if screened.threshold is not None else ():
        largest = max(grouping.members, key=lambda level: (weights * grouping.members[level]).sum())
        for metric, (among, right, if_empty) in zip(THRESHOLD_METRICS, labels, strict=True):
            rates = {
                level: referrals.rate(right, among & in_level, if_empty) for level, in_level in grouping.members.items()
            }
            reference = rates.pop(largest)
            for level, rate in rates.items():
                place = {"attribute": grouping.attribute, "level": level, "reference_level": largest, "metric": metric}
                values = {"value": rate.estimate.value, "reference_value": reference.estimate.value}
                sizes = {"n_patients": rate.patients, "reference_patients": reference.patients}
                rows.append(
                    place | values | sizes | {"unplaced": grouping.unplaced} | correlated(rate, reference).row()
                )
    family = f"{screened.model} on {screened.cohort}: sensitivity and specificity in all subgroups"
    return with_holm(rows, lambda _: family)


def ungradable_rows(screened: Screened, levels: Levels) -> Iterator[Row]:
    """By patient, the share of screenings with an ungradable photograph. Without any, no subgroup has a row."""
    ungradable = screened.ungradable
    for unit in Unit:
        marked = screened.counted(unit, ungradable)
        parts: list[tuple[str | None, str | None, Flags | bool]] = [(None, None, True)]
        if ungradable.any():
            parts += [(LABEL, GLAUCOMA, marked.glaucoma), (LABEL, NORMAL, ~marked.glaucoma)]
            parts += [
                (grouping.attribute, level, in_level)
                for grouping in groupings(screened, levels, unit)
                for level, in_level in grouping.members.items()
            ]
        for attribute, level, selected in parts:
            if (rate := marked.share(marked.referred, selected)).patients:
                place = {"model": screened.model, "test_cohort": screened.cohort, "unit": unit.value}
                counted = marked.weights * selected
                counts = {"count": round((counted * marked.referred).sum()), "total": round(counted.sum())}
                yield {**place, "attribute": attribute, "level": level, **counts, **rate.estimate.row()}
