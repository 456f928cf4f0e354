"""Cut each cohort down to a recipe's `sample`, by patient and from the seed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pipeline.config.settings import Settings
from pipeline.core.problems import Findings, counted
from pipeline.core.seeds import seed_for
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.core.warning_kinds import Kind
from pipeline.study.photographs import Photograph, Use

UNSAMPLED = "no place in the sample"


def unsampled(
    uses: Sequence[Use],
    photographs: Mapping[str, Photograph],
    groups: Mapping[str, str],
    settings: Settings,
    seed: int,
    findings: Findings,
) -> Iterator[Use]:
    """For classification the sample is of each label, and both stay equal, since accuracy picks the model."""
    by_place = defaultdict(list)
    for use in uses:
        by_place[use.task, use.cohort].append(use)
    for (task, cohort), members in by_place.items():
        if not (wanted := getattr(settings, task).sample):
            continue
        kinds = {use: photographs[use.image_id].label if task == CLASSIFICATION else None for use in members}
        size = min(wanted, *Counter(kinds.values()).values())
        if size < wanted:
            per_label = " of each label" if task == CLASSIFICATION else ""
            findings.warn(
                f"For {task}, {cohort} gives a sample of {counted(size, 'photograph')}{per_label}, not {wanted:,}.",
                kind=Kind.SPLITS,
                cohort=cohort,
            )
        taken: Counter[str | None] = Counter()
        for use in sorted(members, key=lambda use: (seed_for(seed, "sample", groups[use.image_id]), use.image_id)):
            taken[kinds[use]] += 1
            if taken[kinds[use]] > size:
                yield use
