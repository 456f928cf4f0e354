"""The one list of analyses, which every workflow runs: a row for each photograph in, statistics out."""

from collections.abc import Callable
from contextlib import nullcontext

from pipeline.analysis.attention import measure_attention
from pipeline.analysis.cautions import score_cautions
from pipeline.analysis.combined_scores import combine_with_ratio
from pipeline.analysis.cup_comparison import compare_with_cup_ratio
from pipeline.analysis.expert_ratios import measure_ratio_agreement
from pipeline.analysis.gradings import measure_gradings
from pipeline.analysis.in_use import measure_in_use
from pipeline.analysis.inputs import Inputs, Networks
from pipeline.analysis.local_updates import move_thresholds, refit_last_layers
from pipeline.analysis.model_metrics import measure_classifiers, measure_reliability, measure_segmenters
from pipeline.analysis.observations import Observations
from pipeline.analysis.readers import measure_readers
from pipeline.analysis.recommendations import measure_recommendations
from pipeline.analysis.screening.measure import measure_screening
from pipeline.analysis.sites.pooling import measure_sites
from pipeline.analysis.supplied import doubt_scores, measure_stress
from pipeline.analysis.thresholds import measure_at_thresholds
from pipeline.analysis.why.case_mix import measure_cup_sensitivity
from pipeline.analysis.why.explain import explain
from pipeline.core.progress import Progress
from pipeline.store.tables import Tables, of_analysis

STATISTICS = "Statistics"


def _measure_shift(run: Inputs) -> Tables:
    if (networks := run.networks) is None:
        return Tables()
    from pipeline.analysis.shift import measure_shift  # It loads torch.

    networks.before_shift()
    features, settings, known = networks.shift_features, networks.shift_settings, networks.known_distances
    return measure_shift(run.observed, features, settings, networks.seed, run.progress, networks.cache, known)


# By stage, in order. An analysis finds the tables of those above it in `run.results`.
ANALYSES: dict[str, list[Callable[[Inputs], Tables]]] = {
    STATISTICS: [
        lambda run: run.observed.sampling_tables,
        lambda run: run.level_tables,
        lambda run: measure_segmenters(run.observed, run.levels, run.progress),
        lambda run: measure_classifiers(run.observed, run.scored, run.levels, run.progress),
        lambda run: score_cautions(run.observed, run.scored, run.results),
        lambda run: measure_reliability(run.observed, run.scored),
        lambda run: measure_in_use(run.observed, run.scored, run.levels, run.thresholds),
        lambda run: measure_at_thresholds(run.observed, run.scored, run.thresholds),
        lambda run: measure_cup_sensitivity(run.observed, run.scored, run.thresholds),
        lambda run: measure_screening(run.observed, run.screened, run.levels),
        lambda run: measure_readers(run.observed, run.scored, run.thresholds),
        lambda run: compare_with_cup_ratio(run.observed, run.scored),
        lambda run: measure_ratio_agreement(run.observed),
        lambda run: measure_attention(run.observed),
        lambda run: measure_recommendations(run.observed, run.scored, run.thresholds, run.results),
        lambda run: combine_with_ratio(run.observed, run.scored, run.thresholds),
        lambda run: move_thresholds(run.observed, run.scored, run.thresholds),
        lambda run: measure_gradings(run.observed),
        lambda run: measure_sites(run.observed, run.results, run.screened),
        lambda run: refit_last_layers(run.observed, run.networks.features if run.networks else ()),
    ],
    "Why": [
        lambda run: run.networks.score_altered_pictures(run.evidence) if run.networks else Tables(),
        lambda run: measure_stress(run.evidence, run.probes, run.supplied_models),
        lambda run: doubt_scores(run.evidence, run.supplied_models),
        lambda run: explain(run.evidence, run.probes, run.disc_origins),
    ],
    "Shift": [_measure_shift],
}


def analyse(observations: Tables, progress: Progress, networks: Networks | None = None) -> Tables:
    """The tables of every analysis. Without networks it is quick, and its stages are neither named nor timed.

    The warnings of the statistics are marked, so that a later analysis of the run drops those that no longer hold.
    """
    run = Inputs(Observations(observations), progress, networks)
    for stage, analyses in ANALYSES.items():
        with progress.stage(stage) if networks else nullcontext():
            for analysis in analyses:
                tables = analysis(run)
                run.results += of_analysis(tables) if stage == STATISTICS else tables
    return run.results
