"""Where each classifier looks on each cohort, beside where its maps of other patients lie."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pipeline.analysis.observations import Observations
from pipeline.core.arrays import Floats, Integers, Row
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.stats.attention import excess_over_other_maps, mass_by_cell, peak_by_cell
from pipeline.stats.means import mean, proportion
from pipeline.store.tables import Tables

NOTHING_TO_MEASURE = "no photograph has both a map and a disc to trust"
# For each measure: how a map is spread over its cells, and the column of `cams` that says how each lies on the disc.
_BY_CELL = {"peak_in_disc": (peak_by_cell, "centres_in_disc"), "mass_in_disc": (mass_by_cell, "cell_shares")}


def measure_attention(observed: Observations) -> Tables:
    rows = []
    values = ["peak_in_disc", "mass_in_disc", "peak_chance", "disc_share"]
    cams = {(row["model"], row["image_id"]): row for row in observed.rows("cams")}
    image_ids = observed.frame("images")["image_id"].to_numpy()
    for (model, cohort), sample in observed.samples(CLASSIFICATION, "cams", values).items():
        no_disc = np.isnan(sample.columns["disc_share"])
        measured = sample.where(~np.isnan(sample.columns["mass_in_disc"]))
        measured_cams = [cams[model, image_id] for image_id in image_ids[measured.columns["image_row"]]]
        peak, mass, peak_chance, disc_share = (measured.columns[name] for name in values)
        place = {"model": model, "test_cohort": cohort}
        counts = {"n_no_disc": int(no_disc.sum()), "n_no_map": int((~no_disc).sum()) - len(measured)}
        for measure, estimate, even_spread in (
            ("peak_in_disc", proportion(peak > 0, measured.patients, NOTHING_TO_MEASURE), peak_chance),
            ("mass_in_disc", mean(mass, measured.patients, if_empty=NOTHING_TO_MEASURE), disc_share),
        ):
            row = place | {"measure": measure, "chance": mean(even_spread, measured.patients).value}
            excess = mean(_excesses(measured_cams, measured.patient_codes, measure), measured.patients, (-1, 1))
            if excess.value is not None and estimate.value is not None:
                row |= {
                    "other_maps": min(1.0, max(0.0, estimate.value - excess.value)),
                    "excess": excess.value,
                    "excess_ci_low": excess.ci_low,
                    "excess_ci_high": excess.ci_high,
                }
            rows.append(row | estimate.row() | counts)
    return Tables(attention=rows)


def _excesses(cams: Sequence[Row], patients: Integers, measure: str) -> Floats:
    """A map is set against those of its own shape. NaN where there are none, or the run stored no disc with it."""
    by_cell, disc_column = _BY_CELL[measure]
    positions_by_shape = defaultdict(list)
    for position, cam in enumerate(cams):
        if cam.get(disc_column) is not None:
            positions_by_shape[len(cam["map"]), len(cam["map"][0])].append(position)
    excesses = np.full(len(cams), np.nan)
    for positions in positions_by_shape.values():
        maps, discs = (
            np.array([cams[position][name] for position in positions], float) for name in ("map", disc_column)
        )
        excesses[positions] = excess_over_other_maps(by_cell(maps), discs, patients[positions])
    return excesses
