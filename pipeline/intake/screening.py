"""The screening settings, held against the study that they are for."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import filterfalse

from pipeline.config.screening import ScreeningSettings, flag_of
from pipeline.core.problems import Findings, some_of
from pipeline.core.progress import Progress
from pipeline.core.screening_terms import Goal
from pipeline.core.vocabulary import CUP_RATIO, MAJORITY
from pipeline.core.warning_kinds import Kind
from pipeline.stats.bands import not_numbers
from pipeline.store.attributes import with_stored_attributes
from pipeline.store.tables import Tables, meta, warnings
from pipeline.study.describing import describe_study
from pipeline.study.study import Study
from pipeline.tables.cells import as_column_name, as_word, folded

PROBABILITIES = (0.0, 1.0)
UNKNOWN_SCALE = (-math.inf, math.inf)  # The threshold is checked once the model has given its scores.
ScoreRanges = Mapping[str, tuple[float, float]]  # by classifier
RATIO_RANGE: ScoreRanges = {CUP_RATIO: (0.0, 1.0)}  # for a run whose one model is the cup-to-disc ratio
Fault = tuple[str, str, str]


def score_ranges(study: Study) -> ScoreRanges:
    """The range of each classifier's scores, as far as the study's inputs tell it."""
    unknown = {file.name for file in study.model_files.values() if file.may_have_any_scale}
    ranges = {model: UNKNOWN_SCALE if model in unknown else PROBABILITIES for model in study.classifiers}
    if study.scores:
        for model in filterfalse(study.scores.are_probabilities, study.classifiers):
            scores = study.scores.given(model).values()
            ranges[model] = min(scores), max(scores)
    return ranges


def describe_inputs(study: Study, flags: ScreeningSettings, findings: Findings, progress: Progress) -> Tables:
    """The tables that a new run starts with: the study, its screening settings and its warnings."""
    design = describe_study(study)
    design += state_screening(flags, design, score_ranges(study), findings, study.screening, str(study.path))
    findings.raise_errors()
    return warnings(*findings.warnings) + with_stored_attributes(design, progress)


def state_screening(
    flags: ScreeningSettings,
    design: Tables,
    ranges: ScoreRanges,
    findings: Findings,
    in_file: ScreeningSettings | None = None,
    file: str = "",
) -> Tables:
    """The `meta` from which the analysis reads them, with names spelt as the run spells them.

    `flags` win over `in_file`, which came from `file`. `design` has the cohorts, splits, attributes and readings.
    """
    settings = (in_file or ScreeningSettings()).overridden_by(flags)
    models = {folded(model): model for model in ranges}
    comparators = _comparators(design, ranges)
    faults = [*_threshold_faults(settings, ranges), *_attribute_faults(settings, design)]
    against = []
    for name in settings.against:
        wanted = as_word(name).replace(": ", ":")
        found = [
            comparator
            for comparator in comparators
            if wanted in (as_word(comparator), as_word(comparator.partition(":")[2]))
        ]
        found = [comparator for comparator in found if name in (comparator, comparator.partition(":")[2])] or found
        against += found
        if len(found) > 1:
            faults.append(("against", f"{name!r} could mean several", f"Write {' or '.join(found)}"))
        elif not found:
            hint = "" if design["readings"] else " (a reader needs readings)"
            advice = f"Name one of: {some_of(comparators, 20)}{hint}"
            faults.append(("against", f"there is no reader or model {name!r}", advice))
    if against and settings.margin is None:
        faults.append(("against", "non-inferiority needs a margin", "Add one: 0.05 allows 5 percentage points"))
    for key, what, advice in faults:
        findings.error(flag_of(key) if key in flags.given() else f"{file}, screening.{key}", what, advice)
    stated = replace(
        settings,
        thresholds={models.get(folded(name), name): value for name, value in settings.thresholds.items()},
        against=list(dict.fromkeys(against)),
        bands={as_column_name(name): edges for name, edges in settings.bands.items()},
        attributes=list(dict.fromkeys(map(as_column_name, settings.attributes))),
    )
    sharing = [model for model in ranges if model not in stated.thresholds]
    scales = {ranges[model] for model in sharing} - {UNKNOWN_SCALE}
    if stated.threshold is not None and len(scales) > 1:
        what = f"One threshold is applied to {some_of(sharing)}, whose scores are not all probabilities"
        fix = "Give each its own, as in --threshold NAME=0.4"
        if PROBABILITIES in scales:
            findings.error("--threshold", what, fix)
        else:  # Two models' logits have different ranges on one scale.
            findings.warn(f"{what} and may be on different scales. {fix}.", kind=Kind.DOUBTFUL_THRESHOLD)
    return meta(screening=stated)


def _comparators(design: Tables, models: Collection[str]) -> list[str]:
    readers = list(dict.fromkeys(row["reader"] for row in design["readings"]))
    readers += [MAJORITY] if len(readers) > 1 else []
    named = [f"{Goal.READER}:{name}" for name in readers] + [f"{Goal.MODEL}:{name}" for name in models]
    return [Goal.OWN_COHORT.value, *named]


def _threshold_faults(settings: ScreeningSettings, ranges: ScoreRanges) -> Iterator[Fault]:
    thresholds = {folded(name): value for name, value in settings.thresholds.items()}
    for name in (name for name in settings.thresholds if folded(name) not in map(folded, ranges)):
        yield "thresholds", f"there is no classifier {name!r}", f"Name one of: {some_of(ranges, 20)}"
    for model, (low, high) in ranges.items():
        key, value = (
            ("thresholds", thresholds[folded(model)])
            if folded(model) in thresholds
            else ("threshold", settings.threshold)
        )
        if value is not None and not low <= value <= high:
            what = f"{value:g} is outside the range of the scores of {model}, {low:g} to {high:g}"
            yield (
                key,
                what,
                "Give a threshold within it" + (", or one a model as in NAME=0.4" if len(ranges) > 1 else ""),
            )


def _attribute_faults(settings: ScreeningSettings, design: Tables) -> Iterator[Fault]:
    named = [("attributes", name) for name in settings.attributes] + [("bands", name) for name in settings.bands]
    for key, name in named:
        values = {row["value"] for row in design["attributes"] if row["attribute"] == as_column_name(name)}
        if not values:
            known = dict.fromkeys(row["attribute"] for row in design["attributes"])
            fix = f"Name one of: {some_of(known, 20)}" if known else "Add that column to the table"
            yield key, f"there is no attribute {name!r}", fix
        elif key == "bands" and (others := not_numbers(sorted(values))):
            fix = "Write numbers alone in that column, and leave unknown ones empty"
            yield "bands", f"{name} holds {some_of(map(repr, others))}", fix
