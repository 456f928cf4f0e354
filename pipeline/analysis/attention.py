"""Where each classifier looks on each cohort, beside chance."""

import numpy as np

from pipeline.analysis.observations import Observations
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.stats.means import mean, proportion
from pipeline.store.tables import Tables

NOTHING_TO_MEASURE = "no photograph has both a map and a disc to trust"


def measure_attention(observed: Observations) -> Tables:
    rows = []
    values = ["peak_in_disc", "mass_in_disc", "peak_chance", "disc_share"]
    for (model, cohort), sample in observed.samples(CLASSIFICATION, "cams", values).items():
        no_disc = np.isnan(sample.columns["disc_share"])
        measured = sample.where(~np.isnan(sample.columns["mass_in_disc"]))
        peak, mass, peak_chance, disc_share = (measured.columns[name] for name in values)
        place = {"model": model, "test_cohort": cohort}
        counts = {"n_no_disc": int(no_disc.sum()), "n_no_map": int((~no_disc).sum()) - len(measured)}
        for measure, estimate, chances in (
            ("peak_in_disc", proportion(peak > 0, measured.patients, NOTHING_TO_MEASURE), peak_chance),
            ("mass_in_disc", mean(mass, measured.patients, if_empty=NOTHING_TO_MEASURE), disc_share),
        ):
            chance = chances.mean() if len(chances) else None
            rows.append(place | {"measure": measure, "chance": chance} | estimate.row() | counts)
    return Tables(attention=rows)
