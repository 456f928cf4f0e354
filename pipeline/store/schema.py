"""The tables of a run. docs/results.md says what each column means.

A released format never changes: new tables and columns may be added, and the reader gives them as empty for
runs that lack them. Anything else needs a new FORMAT_VERSION and a migration.

No column leaves in an export unless it is declared `_shared` here. `pseudonyms.py` then still replaces ids, and
withholds pictures and attributes unless the user asks for them.
"""

from typing import NamedTuple

FORMAT_VERSION = 1
DATABASE = "results.duckdb"
LATEST = "latest"
WEIGHTS = "weights"
UNTUNED_WEIGHTS = f"{WEIGHTS}/untuned.safetensors"
CUP_WEIGHTS = f"{WEIGHTS}/cups.safetensors"  # that a run of an earlier release trained
SCORES = "scores.csv"
SPLIT_TABLE = "splits.csv"


class Column(NamedTuple):
    kind: str
    shared: bool = False  # whether it may leave in an export


Columns = dict[str, Column]


def _shared(columns: Columns) -> Columns:
    return {name: column._replace(shared=True) for name, column in columns.items()}


def _typed(kind: str, names: str) -> Columns:
    return dict.fromkeys(names.split(), Column(kind))


def _text(names: str) -> Columns:
    return _typed("VARCHAR", names)


def _real(names: str) -> Columns:
    return _typed("DOUBLE", names)


def _whole(names: str) -> Columns:
    return _typed("BIGINT", names)


def _flag(names: str) -> Columns:
    return _typed("BOOLEAN", names)


def _blob(names: str) -> Columns:
    return _typed("BLOB", names)


_ESTIMATE = _real("value std_error ci_low ci_high") | _whole("n_images n_patients") | _text("method")
_DIFFERENCE = _real("difference ci_low ci_high p_value p_holm") | _text("family method")

_POOLED = _real("value ci_low ci_high prediction_low prediction_high tau2") | _whole("n_sites") | _text("method")
_HETEROGENEITY = _real("i2 i2_low i2_high q q_p_value")

_IN_USE = _text("rule") | _real("threshold")
_SCREENED = _text("model test_cohort unit ungradable")
_OPERATING_POINT = _real("threshold") | _text("threshold_rule") | _real("prevalence") | _flag("prevalence_stated")

# The observations, in three groups: what a run was given, and what its networks gave. `evaluate RUN` keeps them all.

# `score` carries these on, adds the new cohort's rows, and analyses them.
_READ_BY_SCORE: dict[str, Columns] = {
    # The study.
    "cohorts": _shared(_text("cohort") | _flag("test_only labels_from_readers")),
    "images": _shared(
        _text("image_id path source patient label view eye patient_group")
        | _flag("has_patient_id")
        | _whole("width height")
        | _flag("gradable burned_in")
        | _text("visit stratum earlier_label")
        | _real("sampling_probability")
    ),
    "attributes": _shared(_text("image_id attribute value")),
    "splits": _shared(_text("task cohort image_id split")),
    "folds": _shared(_text("task cohort image_id") | _whole("fold") | _text("first_fold_split")),
    "left_out": _shared(_text("task cohort image_id reason")),
    "copies": _shared(_whole("copy_set") | _text("image_id") | _flag("identical patients_differ labels_differ")),
    "readings": _shared(_text("image_id reader grade")),
    "gradings": _shared(
        _text("cohort")
        | _flag("interim blind")
        | _whole("n_patients n_drawn n_graded n_images")
        | _whole("n_ungradable n_anomalous n_unresolved n_awaiting_adjudicator n_disagreed n_adjudicated")
        | _typed("VARCHAR[]", "readers models")
        | _text("adjudicator")
        | _whole("seed")
    ),
    # The models.
    "models": _shared(_text("task model"))
    | _text("weights")
    | _shared(_typed("VARCHAR[]", "trained_on") | _flag("probabilities") | _text("parent blends kind"))
    | _shared(_flag("on_parents_scale")),
    "remedies": _shared(
        _text("model parent target_cohort needs")
        | _flag("recommended")
        | _real("validation_auroc parent_validation_auroc")
        | _whole("validation_patients")
        | _text("description")
        | _real("selection_gain selection_ci_low selection_ci_high")
        | _whole("selection_patients")
    ),
    "remedy_choices": _shared(_text("parent target_cohort") | _whole("fold") | _text("model basis")),
    "score_quantiles": _shared(_text("model target_cohort") | _whole("fold") | _typed("DOUBLE[]", "quantiles")),
    "fold_variances": _shared(_text("model cohort") | _real("factor")),
    # One row per photograph.
    "segmentations": _shared(
        _text("model image_id")
        | _real("iou dice sensitivity precision boundary_distance")
        | _whole("true_pixels predicted_pixels shared_pixels")
        | _blob("mask")
    ),
    "disc_checks": _shared(_text("image_id disc") | _real("confidence") | _flag("gradable") | _text("reason")),
    "predictions": _shared(_text("model image_id") | _real("score")),
    "unseen_predictions": _shared(_text("model cohort image_id") | _real("score")),
    "refusals": _shared(_text("model image_id")),
    "seen_in_training": _shared(_text("task model image_id") | _real("score")),
    "cams": _shared(
        _text("model image_id")
        | _typed("FLOAT[][]", "map")
        | _flag("peak_in_disc")
        | _real("mass_in_disc disc_share peak_chance")
        | _typed("FLOAT[]", "cell_shares")
        | _typed("BOOLEAN[]", "centres_in_disc")
    ),
    "seed_results": _shared(_text("task model") | _whole("seed") | _text("image_id") | _real("value")),
    "quality": _shared(_text("image_id") | _real("sharpness exposure contrast redness blueness field_of_view")),
    "cup_ratios": _shared(
        _text("image_id") | _real("ratio rim_to_disc") | _flag("doubtful learnt_from") | _real("mask_ratio")
    ),
    # A statistic that needs training.
    "label_draws": _shared(_text("model target_cohort") | _whole("patients draw n_images") | _real("auroc")),
}

# `score` carries these on without reading them, since they are large or no statistic needs them.
_COPIED_BY_SCORE: dict[str, Columns] = {
    "pictures": _shared(_text("image_id") | _blob("photograph disc_mask")),
    "trials": _shared(
        _text("task model")
        | _whole("trial")
        | _text("settings")
        | _real("validation_score seconds")
        | _flag("selected")
        | _text("criterion ending device")
        | _whole("steps best_epoch")
    ),
    "training_curves": _shared(_text("task model") | _whole("trial step") | _real("loss validation_score")),
    "crop_checks": _shared(_text("model image_id") | _real("iou")),
    "crops": _shared(_text("image_id framing disc_origin") | _whole("x y side") | _blob("picture disc")),
    "cup_outlines": _shared(_text("image_id") | _whole("x y side") | _blob("disc cup")),
    "cause_examples": _shared(
        _text("model own_cohort other_cohort cause cohort probe image_id") | _real("score") | _blob("picture")
    ),
    "model_inputs": _shared(_text("model image_id change") | _blob("picture")),
    "mapped_inputs": _shared(_text("model image_id") | _blob("picture disc")),
}

# `score` writes these anew, since a new cohort can change any of their rows.
_REWRITTEN_BY_SCORE: dict[str, Columns] = {
    "meta": _shared(_text("key value")),
    "warnings": _shared(_text("message"))
    | _text("examples")
    | _shared(_flag("of_screening") | _text("kind effect figure cohort")),
    "timings": _shared(_text("stage") | _real("seconds")),
    "spaces": _shared(_text("space task model title")),
    "embeddings": _shared(_text("space image_id")) | _typed("FLOAT[]", "vector") | _shared(_real("x y")),
    "neighbours": _shared(_text("space image_id cohort neighbour_id") | _real("distance")),
    "probes": _shared(_text("probe model against image_id") | _real("score")),
    "probed_crops": _text("image_id") | _blob("picture"),
    "spread": _shared(_text("space grouping group_name") | _real("tsne features") | _whole("n_images n_patients")),
    "shift": _shared(
        _text("space contrast group_a group_b statistic")
        | _real("value ci_low ci_high null_mean null_high p_value")
        | _whole("n_a n_b")
        | _text("method")
    ),
}

# What the analysis computes from the observations. `score` and `evaluate RUN` compute these again.
_STATISTICS: dict[str, Columns] = {
    "levels": _shared(_text("image_id attribute level") | _whole("rank")),
    "missing_values": _shared(_text("cohort attribute") | _whole("n_missing n_images")),
    "sampling_strata": _shared(
        _text("cohort split")
        | _whole("stratum_number")
        | _text("stratum scores probabilities unit")
        | _whole("n_patients n_listed n_drawn n_graded")
        | _real("probability")
        | _flag("fixed_size")
    ),
    "sampling_weights": _shared(_text("cohort image_id") | _whole("stratum_number") | _real("weight listing_weight")),
    "label_accuracy": _shared(_text("test_cohort unit metric") | _ESTIMATE),
    "seed_metrics": _shared(_text("task model test_cohort metric") | _whole("seed") | _ESTIMATE),
    "seed_gaps": _shared(
        _text("task model metric own_cohort other_cohort")
        | _whole("n_seeds")
        | _real("difference spread ci_low ci_high")
        | _text("method")
    ),
    "causes": _shared(_text("model own_cohort other_cohort cause verdict finding") | _real("p_holm")),
    "explanations": _shared(
        _text("model own_cohort other_cohort cause measure")
        | _real("own other difference ci_low ci_high p_value")
        | _whole("n_images")
        | _text("method")
    ),
    "measure_checks": _shared(_text("measure cohort attribute statistic") | _ESTIMATE),
    "baselines": _shared(_text("baseline test_cohort metric") | _ESTIMATE),
    "cup_sensitivity": _shared(
        _text("model test_cohort cup_size") | _real("ratio_low ratio_high") | _IN_USE | _ESTIMATE
    ),
    "baseline_comparisons": _shared(
        _text("baseline model test_cohort")
        | _real("auroc baseline_auroc")
        | _whole("n_images n_patients n_without_ratio n_learnt_from")
        | _DIFFERENCE
    ),
    "expert_ratios": _shared(_text("image_id reference") | _real("expert_ratio")) | _typed("VARCHAR[]", "headings"),
    "ratio_agreement": _shared(_text("cohort reference statistic") | _ESTIMATE),
    "stress": _shared(_text("model test_cohort change") | _real("threshold") | _text("metric") | _ESTIMATE),
    "label_needs": _shared(
        _text("model target_cohort") | _real("local_auroc") | _whole("patients most_tried") | _text("finding")
    ),
    "recommendations": _shared(
        _text("parent target_cohort model")
        | _real("parent_auroc auroc gain ci_low ci_high gap gap_ci_low gap_ci_high share")
        | _whole("n_images n_patients n_folds folds_with_remedy")
        | _text("method")
        | _real("p_holm parent_threshold threshold matched_threshold")
        | _whole("n_glaucoma parent_missed missed matched_missed")
        | _whole("parent_false_referrals false_referrals matched_false_referrals folds_on_benchmark")
    ),
    "local_updates": _shared(
        _text("model test_cohort change metric")
        | _real("threshold before after")
        | _whole("n_images n_patients")
        | _DIFFERENCE
        | _text("basis")
    ),
    "combined_scores": _shared(_text("model cohort image_id") | _real("score") | _text("reference_cohort")),
    "whole_cohort_metrics": _shared(_text("model test_cohort metric") | _ESTIMATE),
    "metrics": _shared(_text("task model test_cohort metric") | _ESTIMATE),
    "comparisons": _shared(_text("task test_cohort metric model_a model_b") | _DIFFERENCE),
    "gaps": _shared(_text("task model metric own_cohort other_cohort") | _DIFFERENCE),
    "thresholds": _shared(_text("model rule") | _real("threshold") | _text("method")),
    "threshold_metrics": _shared(_text("model test_cohort rule metric") | _real("threshold") | _ESTIMATE),
    "threshold_gaps": _shared(_text("model rule metric own_cohort other_cohort") | _real("threshold") | _DIFFERENCE),
    "metrics_in_use": _shared(_text("model test_cohort metric") | _IN_USE | _ESTIMATE),
    "whole_cohort_metrics_in_use": _shared(_text("model test_cohort metric") | _IN_USE | _ESTIMATE),
    "subgroups_in_use": _shared(
        _text("model test_cohort attribute level metric") | _IN_USE | _whole("level_images level_patients") | _ESTIMATE
    ),
    "comparisons_in_use": _shared(
        _text("test_cohort metric model_a model_b") | _real("threshold_a threshold_b") | _DIFFERENCE
    ),
    "gaps_in_use": _shared(_text("model metric own_cohort other_cohort") | _IN_USE | _DIFFERENCE),
    "screening": _shared(_SCREENED | _OPERATING_POINT | _text("metric") | _ESTIMATE),
    "screening_outcomes": _shared(
        _SCREENED | _OPERATING_POINT | _text("outcome") | _whole("count") | _ESTIMATE | _real("mean_count")
    ),
    "screening_gaps": _shared(
        _text("model unit ungradable rule metric own_cohort other_cohort") | _real("threshold own other") | _DIFFERENCE
    ),
    "verdicts": _shared(
        _SCREENED
        | _text("goal comparator metric")
        | _real("bound model_value comparator_value value ci_low ci_high")
        | _text("verdict")
        | _whole("n_patients patients_needed")
        | _text("method note")
    ),
    "fairness": _shared(
        _SCREENED
        | _text("attribute level reference_level metric")
        | _real("value reference_value")
        | _whole("n_patients reference_patients unplaced")
        | _DIFFERENCE
    ),
    "chosen_thresholds": _shared(
        _text("model test_cohort target")
        | _real("target_value threshold miss_chance prevalence")
        | _flag("prevalence_stated")
        | _text("metric")
        | _ESTIMATE
    ),
    "withheld_comparisons": _shared(_SCREENED | _whole("count")),
    "ungradable_rates": _shared(_text("model test_cohort unit attribute level") | _whole("count total") | _ESTIMATE),
    "reliability": _shared(_text("model test_cohort") | _real("bin_low bin_high mean_score") | _ESTIMATE),
    "subgroups": _shared(
        _text("task model test_cohort attribute level metric") | _whole("level_images level_patients") | _ESTIMATE
    ),
    "attention": _shared(
        _text("model test_cohort measure")
        | _ESTIMATE
        | _real("chance")
        | _whole("n_no_disc n_no_map")
        | _real("other_maps excess excess_ci_low excess_ci_high")
    ),
    "reader_metrics": _shared(
        _text("test_cohort reference reader metric")
        | _ESTIMATE
        | _whole("n_nongradable n_anomalous n_ties")
        | _flag("flattered")
    ),
    "reader_matched_metrics": _shared(_text("test_cohort reference reader model rule metric") | _ESTIMATE),
    "reader_comparisons": _shared(_text("test_cohort reference reader model rule metric") | _DIFFERENCE),
    "agreement": _shared(_text("test_cohort statistic reader_a reader_b") | _ESTIMATE),
    # Several sites. Only `combine` fills `subgroup`, from summaries that have left their sites already.
    "sites": _shared(
        _text("site left_out unit ungradable labels sampling run fundusgap")
        | _whole("photographs with_glaucoma without_glaucoma")
    ),
    "site_estimates": _shared(
        _text("site model comparator subgroup metric")
        | _real("value std_error ci_low ci_high effect effect_variance weight")
    ),
    "meta_analysis": _shared(_text("model metric") | _POOLED | _HETEROGENEITY | _real("threshold goal goal_chance")),
    "meta_comparisons": _shared(_text("model comparator metric") | _POOLED | _HETEROGENEITY),
    "meta_subgroups": _shared(_text("model subgroup metric") | _POOLED | _HETEROGENEITY),
    "leave_one_out": _shared(_text("model metric site") | _POOLED),
}

SCHEMA = _READ_BY_SCORE | _COPIED_BY_SCORE | _REWRITTEN_BY_SCORE | _STATISTICS
OBSERVATIONS = frozenset(SCHEMA.keys() - _STATISTICS.keys())
READ_BY_SCORE, COPIED_BY_SCORE = frozenset(_READ_BY_SCORE), frozenset(_COPIED_BY_SCORE)
TABLES = {table: {name: column.kind for name, column in columns.items()} for table, columns in SCHEMA.items()}
