"""The measured cup-to-disc ratio as a model, which `validate` tests when it is given no other."""

from dataclasses import replace

from pipeline.core.vocabulary import CLASSIFICATION, CUP_RATIO, Rule
from pipeline.steps.external_scoring import Scored
from pipeline.store.tables import Tables
from pipeline.study.seen_in_training import Seen

KIND = "the built-in vertical cup-to-disc ratio, which is model-labelled"


def describe_ratio_model() -> Tables:
    """The ratio is no probability, so it has no threshold until the user gives or chooses one."""
    model = {"task": CLASSIFICATION, "model": CUP_RATIO, "kind": KIND, "trained_on": [], "probabilities": False}
    reason = "not estimable: no cut-off of the cup-to-disc ratio carries over between cameras"
    threshold = {"model": CUP_RATIO, "rule": Rule.PROTOCOL.value, "threshold": None, "method": reason}
    return Tables(models=[model], thresholds=[threshold])


def with_ratios_as_scores(scored: Scored) -> tuple[Scored, Seen]:
    """Also returns the photographs that the cup segmenter learnt from. One with no disc is refused as ungradable."""
    cups = {image_id: crop.cup for image_id, crop in scored.crops.items()}
    rows = Tables(
        predictions=({"model": CUP_RATIO, "image_id": key, "score": cup.ratio} for key, cup in cups.items() if cup),
        refusals=({"model": CUP_RATIO, "image_id": key} for key, cup in cups.items() if not cup),
    )
    seen = {(CLASSIFICATION, CUP_RATIO, image_id) for image_id, cup in cups.items() if cup and cup.learnt_from}
    return replace(scored, tables=scored.tables + rows), seen
