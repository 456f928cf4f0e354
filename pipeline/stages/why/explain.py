"""Weigh each possible cause of each gap. It needs no torch, so `evaluate` gets the part that scores alone can tell."""

from collections.abc import Mapping

from pipeline.seeds import seed_for
from pipeline.stages.why.baseline import check_measures, measure_baseline
from pipeline.stages.why.cropping import cropping
from pipeline.stages.why.evidence import MEASURES, Evidence, Finding
from pipeline.stages.why.pictures import matched_quality, quality, shortcuts
from pipeline.stages.why.scores import ranking, threshold
from pipeline.stats.comparisons import holm
from pipeline.store.results import Results
from pipeline.vocabulary import SIGNIFICANT, Cause, DiscOrigin, Verdict


def explain(results: Results, origins: Mapping[str, DiscOrigin] | None = None) -> None:
    """`origins` says where each photograph's crop came from."""
    evidence, probes = Evidence(results), results.table("probes")
    predictions = dict(list(results.table("predictions").groupby("model")))
    for gap in evidence.gaps:
        scores = predictions[gap.model][["image_id", "score"]]
        own_probes = probes[probes["model"] == gap.model]
        findings = [ranking(evidence, gap), threshold(evidence, gap, scores)]
        place = {"model": gap.model, "own_cohort": gap.own, "other_cohort": gap.other}
        if results.rows["quality"]:
            ranking_lost = _judged(findings[0], findings[0].p_value)["verdict"] == Verdict.COSTS
            findings += [quality(evidence, gap, cause, own_probes) for cause in MEASURES]
            findings += [
                *shortcuts(evidence, gap, own_probes, ranking_lost),
                cropping(evidence, gap, own_probes, origins or {}),
            ]
            matched = matched_quality(evidence, gap, scores, seed_for(0, gap.own, gap.other))
            results.add("explanations", ({**place, "cause": "quality", **row} for row in matched))
        adjusted = holm([None if each.cause == Cause.RANKING else each.p_value for each in findings])
        for finding, p_holm in zip(findings, adjusted, strict=True):
            about = place | {"cause": finding.cause.value}
            results.add(
                "causes", [about | _judged(finding, finding.p_value if finding.cause == Cause.RANKING else p_holm)]
            )
            results.add("explanations", ({**about, **row} for row in finding.rows))
    measure_baseline(evidence)
    check_measures(results)


def _judged(finding: Finding, p_holm: float | None) -> dict[str, object]:
    verdict, text = finding.verdict, finding.text
    if verdict in (Verdict.COSTS, Verdict.DIFFERS) and (p_holm is None or p_holm >= SIGNIFICANT):
        verdict, text = Verdict.NOT_SEEN, finding.otherwise or text
    return {"verdict": verdict.value, "finding": text, "p_holm": p_holm}
