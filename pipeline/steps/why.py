"""What the analysis needs of networks: their features, and their scores of altered pictures."""

from collections.abc import Callable, Collection, Mapping, Sequence

from pipeline.analysis.inputs import Networks
from pipeline.analysis.score_scales import require_fitting_scales
from pipeline.analysis.shift import Features
from pipeline.analysis.why.evidence import Evidence
from pipeline.learning.predictor import Predictor
from pipeline.learning.supplied.model import SuppliedModel
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, disc_origins
from pipeline.steps.guesses import vary_guesses
from pipeline.steps.probes import probe
from pipeline.steps.supplied import failure_warnings, inputs_of, stress
from pipeline.store.tables import Tables
from pipeline.study.photographs import Photograph


def networks_for_analysis(
    context: RunContext,
    trained: Mapping[str, Predictor],
    supplied: Sequence[SuppliedModel],
    photographs: Collection[Photograph],
    crops: Mapping[str, Crop],
    features: Sequence[Features],
    other_probes: Callable[[], Tables] = Tables,
) -> Networks:
    """`photographs` are those whose files are at hand. `other_probes` gives the probes that the workflow adds."""

    def score_altered_pictures(evidence: Evidence) -> Tables:
        any_scale = [model.name for model in supplied if model.file.output == "scores"]
        require_fitting_scales(evidence.observed, [model.name for model in supplied], any_scale)
        known_probes, inputs = other_probes(), inputs_of(context, supplied, photographs, crops)
        at_hand = {photograph.id for photograph in photographs}
        cohorts = [name for name in evidence.observed.cohorts if evidence.tested(name)["image_id"].isin(at_hand).any()]
        stressed = stress(context, evidence, supplied, inputs, crops, cohorts)
        guessed = vary_guesses(context, supplied, photographs, crops, stressed)
        models = {**trained, **{model.name: model for model in supplied}}
        probes = probe(context, evidence, models, crops, known_probes + stressed + guessed, inputs)
        return probes + Tables(model_inputs=stressed["model_inputs"]) + failure_warnings(supplied, stressed)

    return Networks(
        score_altered_pictures,
        disc_origins(crops),
        features=features,
        shift_features=features,
        shift_settings=context.settings.shift,
        seed=context.study_seed,
        cache=context.cache,
    )
