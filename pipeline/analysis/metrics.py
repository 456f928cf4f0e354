"""Every statistic that follows from the per-photograph tables."""

from pipeline.analysis.attention import measure_attention
from pipeline.analysis.cautions import score_cautions
from pipeline.analysis.gradings import measure_gradings
from pipeline.analysis.in_use import measure_in_use
from pipeline.analysis.local_updates import move_thresholds
from pipeline.analysis.model_metrics import measure_classifiers, measure_reliability, measure_segmenters
from pipeline.analysis.observations import Observations
from pipeline.analysis.readers import measure_readers
from pipeline.analysis.recommendations import measure_recommendations
from pipeline.analysis.screening.measure import measure_screening
from pipeline.analysis.screening.screened import screen
from pipeline.analysis.sites.pooling import measure_sites
from pipeline.analysis.subgroups import subgroup_levels
from pipeline.analysis.thresholds import choose_thresholds, measure_at_thresholds, thresholds_in
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.store.tables import Tables, of_analysis


def measure(observed: Observations, progress: Progress) -> Tables:
    levels, banding = subgroup_levels(observed)
    scored = observed.samples(CLASSIFICATION, "predictions", ["score"])
    chosen = choose_thresholds(observed)
    thresholds = thresholds_in([*observed.rows("thresholds"), *chosen["thresholds"]])
    classified = measure_classifiers(observed, scored, levels, progress)
    screened = screen(observed, scored, thresholds)
    statistics = Tables.joined(
        [
            observed.sampling_tables,
            banding,
            measure_segmenters(observed, levels, progress),
            classified,
            score_cautions(observed, scored, classified),
            measure_reliability(observed, scored),
            measure_in_use(observed, scored, levels, thresholds),
            measure_at_thresholds(observed, scored, thresholds),
            measure_screening(observed, screened, levels),
            measure_readers(observed, scored, thresholds),
            measure_attention(observed),
            measure_recommendations(observed, scored, thresholds, classified),
            move_thresholds(observed, scored, thresholds),
            measure_gradings(observed),
        ]
    )
    statistics += measure_sites(observed, statistics, screened)
    return chosen + of_analysis(statistics)  # A frozen threshold is chosen once, so its warnings must stay.
