"""All that tries models on altered pictures, and what follows from it: the stress test and the causes of gaps."""

from collections.abc import Collection, Mapping, Sequence

from pipeline.analysis.score_scales import require_fitting_scales
from pipeline.analysis.supplied import doubt_scores, measure_stress
from pipeline.analysis.why.evidence import Evidence
from pipeline.analysis.why.explain import explain
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.learning.predictor import Predictor
from pipeline.learning.supplied.model import SuppliedModel
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, disc_origins
from pipeline.steps.guesses import vary_guesses
from pipeline.steps.probes import probe
from pipeline.steps.supplied import failure_warnings, inputs_of, stress
from pipeline.store.tables import Tables
from pipeline.study.photographs import Photograph


def find_causes(
    context: RunContext,
    evidence: Evidence,
    trained: Mapping[str, Predictor],
    supplied: Sequence[SuppliedModel],
    photographs: Collection[Photograph],
    crops: Mapping[str, Crop],
    earlier: Tables,
) -> Tables:
    """`photographs` are those whose files are at hand, and `earlier` has the probes and causes that are known."""
    any_scale = [model.name for model in supplied if model.file.output == "scores"]
    require_fitting_scales(evidence.observed, [model.name for model in supplied], any_scale)
    inputs, at_hand = inputs_of(context, supplied, photographs, crops), {each.id for each in photographs}
    cohorts = [name for name in evidence.observed.cohorts if evidence.tested(name)["image_id"].isin(at_hand).any()]
    stressed = stress(context, evidence, supplied, inputs, crops, cohorts)
    guessed = vary_guesses(context, supplied, photographs, crops, stressed)
    models = {**trained, **{model.name: model for model in supplied}}
    probes = probe(context, evidence, models, crops, earlier + stressed + guessed, inputs)
    keys = {row["key"] for row in evidence.observed.rows("meta")}
    everyone = [name for name in evidence.observed.trained_on(CLASSIFICATION) if f"model_{name}" in keys]
    return Tables.joined(
        [
            probes,
            Tables(model_inputs=stressed["model_inputs"]),
            measure_stress(evidence, probes, everyone),
            failure_warnings(supplied, stressed),
            doubt_scores(evidence, everyone),
            explain(evidence, probes, disc_origins(crops)),
        ]
    )
