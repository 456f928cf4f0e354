"""Weigh each possible cause of each gap. Without photographs, only the two that scores alone can tell."""

from collections.abc import Mapping

from pipeline.analysis.why.baseline import check_measures, measure_baseline
from pipeline.analysis.why.case_mix import case_mix
from pipeline.analysis.why.cropping import cropping
from pipeline.analysis.why.evidence import MEASURES, Evidence, Finding, scored_probes
from pipeline.analysis.why.matched import matched_rows
from pipeline.analysis.why.pictures import quality
from pipeline.analysis.why.scores import ranking, threshold
from pipeline.analysis.why.shortcuts import shortcut_in_colours, shortcut_outside_disc
from pipeline.core.vocabulary import SIGNIFICANT, Cause, DiscOrigin, Verdict
from pipeline.stats.comparisons import holm
from pipeline.store.tables import Tables


def explain(
    evidence: Evidence, probed: Tables | None = None, origins: Mapping[str, DiscOrigin] | None = None
) -> Tables:
    """`probed` has the scores of altered crops, and `origins` says where each photograph's crop came from."""
    observed, probes = evidence.observed, scored_probes(probed or Tables())
    predictions = observed.frame("predictions")
    causes, explanations = [], []
    for gap in evidence.gaps:
        scores = predictions.loc[predictions["model"] == gap.model, ["image_id", "score"]]
        own_probes = probes[probes["model"] == gap.model]
        findings = [ranking(evidence, gap), threshold(evidence, gap, scores)]
        place = {"model": gap.model, "own_cohort": gap.own, "other_cohort": gap.other}
        if observed.rows("quality"):
            matched = matched_rows(evidence, gap, scores)
            explanations += [{**place, **row} for row in matched]
            findings.append(case_mix(evidence, gap, scores, matched))
            findings += [quality(evidence, gap, cause, own_probes) for cause in MEASURES]
            findings += [
                shortcut_outside_disc(evidence, gap, own_probes),
                shortcut_in_colours(evidence, gap, own_probes),
                cropping(evidence, gap, own_probes, origins or {}),
            ]
        adjusted = holm([None if finding.cause == Cause.RANKING else finding.p_value for finding in findings])
        for finding, p_holm in zip(findings, adjusted, strict=True):
            cause_place = place | {"cause": finding.cause.value}
            causes.append(cause_place | _judged(finding, finding.p_value if finding.cause == Cause.RANKING else p_holm))
            explanations += [{**cause_place, **row} for row in finding.rows]
    return Tables(
        causes=causes,
        explanations=explanations,
        baselines=measure_baseline(evidence),
        measure_checks=check_measures(observed),
    )


def _judged(finding: Finding, p_holm: float | None) -> dict[str, object]:
    verdict, text = finding.verdict, finding.text
    if verdict in (Verdict.COSTS, Verdict.DIFFERS) and (p_holm is None or p_holm >= SIGNIFICANT):
        verdict, text = Verdict.NOT_SEEN, finding.otherwise or text
    return {"verdict": verdict.value, "finding": text, "p_holm": p_holm}
