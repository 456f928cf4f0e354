"""The meta-analysis of several sites in words, for the Sites page, the report and the terminal."""

from collections.abc import Iterator, Sequence

import pandas as pd

from dashboard.views.names import all_of, capitalised, model_phrase
from dashboard.views.run_data import RunData
from dashboard.views.sites.tables import i2_text, included_sites, pooled_models, pooled_rows, site_rows
from pipeline.core.arrays import Row
from pipeline.core.problems import counted, some_of
from pipeline.core.screening_terms import stated_percent
from pipeline.core.site_terms import (
    CALIBRATION_METRICS,
    FEWEST_PATIENTS_IN_A_SUMMARY,
    FEWEST_SITES_TO_PREDICT,
    LOGIT_METRICS,
    NORMAL_INTERVAL,
    NOT_SAMPLED,
    chance_text,
    estimate_text,
    figure_text,
    interval_text,
)
from pipeline.core.vocabulary import SIGNIFICANT, THRESHOLD_METRICS
from pipeline.core.wording import SYNTHETIC, metric_name, threshold_text

MOST_NAMED = 6
FEW_ERRORS = 5  # With fewer at most sites, the pooled logit of a rate is biased towards 50%.


def sites_finding(data: RunData, model: str | None = None) -> tuple[str, str]:
    """What the next site can expect of a model, by default the first, and the sentences that bear it out."""
    model = model or pooled_models(data)[0]
    rows = [row for metric, row in pooled_rows(data, model).items() if metric in LOGIT_METRICS]
    subject = model_phrase(data, model)
    if not rows:
        return f"{capitalised(subject)} has no AUROC, sensitivity or specificity at any site.", ""
    predicted = [row for row in rows if pd.notna(row["prediction_low"])]
    if not predicted:
        return _without_prediction(data, subject, rows)
    ranges = all_of([f"{_with_article(row)} of {interval_text(row, 'prediction')}" for row in predicted])
    headline = f"{'The next hospital' if data.combined else 'A new cohort'} can expect {subject} to have {ranges}."
    goals = [row for row in predicted if pd.notna(row["goal_chance"])]
    if goals:
        chances = (
            f"{chance_text(row['goal_chance'])} for a {row['metric']} of at least {stated_percent(row['goal'])}"
            for row in goals
        )
        headline += f" The chance of meeting the goal there is {', and '.join(chances)}."
    detail = [
        "Each range is a 95% prediction interval for the true value at a new site like these.",
        _means(rows),
        *_operating_point(data, rows),
    ]
    if len(goals) > 1:
        detail.append("The chance of meeting both goals is no higher than the lower of the two.")
    return headline, " ".join(detail)


def full_finding(data: RunData, model: str) -> tuple[str, str]:
    """For the report: with the heterogeneity, the sites' influence and the caveats."""
    headline, detail = sites_finding(data, model)
    metrics = [
        metric for metric, row in pooled_rows(data, model).items() if metric in LOGIT_METRICS and row["n_sites"] > 1
    ]
    spread = [heterogeneity_finding(data, model, metric) for metric in metrics]
    influence = [
        leave_one_out_finding(data, model, metric)
        for metric in metrics[:1]
        if len(data.table("leave_one_out", model=model, metric=metric))
    ]
    return headline, " ".join([detail, *spread, *influence, *site_caveats(data, model)])


def site_caveats(data: RunData, model: str) -> list[str]:
    """What must be known before the finding is quoted."""
    pooled, sites = pooled_rows(data, model), data.table("sites")
    caveats = [f"{row.site} is left out, since {row.left_out}." for row in sites.dropna(subset="left_out").itertuples()]
    included = included_sites(data)["site"].tolist()
    if trained_on := [site for site in included if site in data.trained_on[model]]:
        caveats.append(f"This model is not counted on {some_of(trained_on, MOST_NAMED)}, where it trained.")
    tested = set(data.table("site_estimates", model=model)["site"])
    lacking: dict[tuple[str, ...], list[str]] = {}
    for metric in (metric for metric in LOGIT_METRICS if metric in pooled):
        present = set(site_rows(data, model, metric)["site"])
        if absent := tuple(site for site in included if site not in present and site in tested):
            lacking.setdefault(absent, []).append(_name(metric))
    caveats += [
        f"There are too few patients of one label at {some_of(absent, MOST_NAMED)} to count in the {all_of(metrics)}."
        for absent, metrics in lacking.items()
    ]
    if not pooled.keys() & THRESHOLD_METRICS:
        caveats.append("There is no sensitivity or specificity, since the model has no threshold.")
    for metric in (metric for metric in THRESHOLD_METRICS if metric in pooled and pooled[metric]["n_sites"] > 1):
        caveats += _few_errors(site_rows(data, model, metric), metric)
    predicted = [row for row in pooled.values() if pd.notna(row["prediction_low"])]
    if alike := [_name(row["metric"]) for row in predicted if row["tau2"] == 0]:
        caveats.append(
            f"For the {all_of(alike)}, the variance between sites is estimated as 0, so the prediction interval is no "
            "wider than that of the mean. Real differences can go unseen."
        )
    if predicted:
        caveats.append(
            "Prediction intervals are approximate, and tend to be too narrow where the sites are few or small. They "
            "do not cover a site whose camera or patients are unlike any here."
        )
    return caveats


def heterogeneity_finding(data: RunData, model: str, metric: str) -> str:
    row, sites = pooled_rows(data, model)[metric], site_rows(data, model, metric)
    if row["n_sites"] < 2:
        return f"Only {sites['site'].iloc[0]} has this estimate, so there is nothing to compare it with."
    lowest, highest = (sites.loc[index] for index in (sites["value"].idxmin(), sites["value"].idxmax()))
    if figure_text(lowest) == figure_text(highest):
        spread = f"The {_name(metric)} is {figure_text(lowest)} at every site."
    else:
        spread = (
            f"The {_name(metric)} runs from {figure_text(lowest)} at {lowest['site']} to {figure_text(highest)} at "
            f"{highest['site']}."
        )
    differ = "differ" if row["q_p_value"] < SIGNIFICANT else "are not shown to differ"
    return f"{spread} The sites {differ} by more than chance (Cochran’s Q test), and I² is {i2_text(row)}."


def leave_one_out_finding(data: RunData, model: str, metric: str) -> str:
    rows, pooled = data.table("leave_one_out", model=model, metric=metric), pooled_rows(data, model)[metric]
    if rows.empty:
        return f"Leaving out one site takes at least {FEWEST_SITES_TO_PREDICT} sites."
    largest = rows.loc[(rows["value"] - pooled["value"]).abs().idxmax()]
    if figure_text(largest) == figure_text(pooled):
        return f"The mean {_name(metric)} stays at {figure_text(pooled)} whichever site is left out."
    return (
        f"Leaving out {largest['site']} moves the mean {_name(metric)} most: from {figure_text(pooled)} to "
        f"{figure_text(largest)}."
    )


def comparison_finding(data: RunData, model: str, comparator: str, metric: str) -> str:
    row = data.table("meta_comparisons", model=model, comparator=comparator, metric=metric).iloc[0]
    unit = " percentage points" if metric in THRESHOLD_METRICS else ""
    difference = (
        f"The {_name(metric)} of {model_phrase(data, model)} minus that of {model_phrase(data, comparator)} is "
        f"{figure_text(row)}{unit} (95% interval {interval_text(row)}) over {counted(row['n_sites'], 'site')}."
    )
    if row["ci_low"] <= 0 <= row["ci_high"]:
        return f"{difference} Neither is shown to be higher."
    if pd.isna(row["prediction_low"]):
        return difference
    if row["prediction_low"] <= 0 <= row["prediction_high"]:
        order = "either could be the higher"
    else:
        order = f"{model_phrase(data, model if row['value'] > 0 else comparator)} can be expected to be the higher"
    return f"{difference} At a new site, {order} (95% prediction interval {interval_text(row, 'prediction')})."


def no_sites(data: RunData) -> tuple[str, str]:
    return "This run has no analysis of several sites.", (
        f"That takes {FEWEST_SITES_TO_PREDICT} or more test cohorts, two of which share no patient and did not train "
        "the model. “fundusgap combine” makes one from hospitals’ summaries."
    )


def site_methods(data: RunData) -> Iterator[str]:
    """For a combined run, these are all of the methods."""
    pooled = data.table("meta_analysis")
    if pooled.empty:
        return
    if data.combined:
        yield from _how_sites_reported(data)
    else:
        yield "Each model was also analysed across the test cohorts that it did not train on, taken as sites."
        if data.table("sites")["left_out"].dropna().str.contains("shares patients").any():
            yield "Of cohorts that shared patients, only the largest was included."
    if pooled["n_sites"].max() < 2:
        yield "No model had results from more than one site, so there was no meta-analysis."
        return
    metrics = pooled.loc[pooled["n_sites"] > 1, "metric"].unique().tolist()
    yield (
        f"We combined the {all_of([_name(metric) for metric in metrics])} in separate random-effects meta-analyses, "
        "with the variance between sites estimated by restricted maximum likelihood (REML)."
    )
    scales = (
        f"The {all_of([_name(metric) for metric in metrics if metric in LOGIT_METRICS])} entered on the logit scale"
    )
    yield scales + (", and calibration on its own." if set(metrics) & set(CALIBRATION_METRICS) else ".")
    if set(metrics) & set(THRESHOLD_METRICS):
        yield "The variance of a rate was that of the effective sample size implied by its interval."
    estimates = data.table("site_estimates")
    if (
        estimates["comparator"].isna() & estimates["metric"].isin(LOGIT_METRICS) & estimates["value"].isin([0, 1])
    ).any():
        yield "An estimate of 0 or 1 was kept, with a continuity correction of 0.5."
    if len(data.table("meta_comparisons")):
        yield "Paired differences between models were combined on their own scale."
    if len(data.table("meta_subgroups")):
        yield "Subgroups that two or more sites shared were combined in the same way."
    tables = ("meta_analysis", "meta_comparisons", "meta_subgroups", "leave_one_out")
    if any((data.table(table)["method"] == NORMAL_INTERVAL).any() for table in tables):
        yield "Intervals are Hartung and Knapp’s, or the normal interval where that was wider."
    else:
        yield "Intervals are Hartung and Knapp’s."
    if pooled["prediction_low"].notna().any():
        yield (
            "The 95% prediction intervals add the variance between sites, and use Student’s t with one degree of "
            "freedom fewer than the sites. Each site was also left out in turn."
        )
    if pooled["goal_chance"].notna().any():
        yield "The chance of meeting a goal at a new site is from the same predictive distribution."
    yield "Heterogeneity is given as τ², Cochran’s Q, and I² with its Q-profile interval."


def what_was_combined(data: RunData, most_named: int = 8) -> Iterator[str]:
    description, sites = data.run.description, data.table("sites")
    if data.run.synthetic:
        yield SYNTHETIC
    yield (
        f"We combined the results of {counted(len(sites), 'site')} ({some_of(sites['site'], most_named)}) with "
        f"fundusgap {description.versions['fundusgap']} (run {description.run}). Each site analysed its own "
        f"photographs, and shared only estimates and counts for groups of at least "
        f"{FEWEST_PATIENTS_IN_A_SUMMARY} {sites['unit'].iloc[0]}s."
    )


def _how_sites_reported(data: RunData) -> Iterator[str]:
    description, sites = data.run.description, data.table("sites")
    yield from what_was_combined(data)
    for model in pooled_models(data):
        rows = list(pooled_rows(data, model).values())
        checksum = f" (sha256 {description.checksums[model]})" if model in description.checksums else ""
        tested_at = data.table("site_estimates", model=model)["site"].nunique()
        yield f"The model {model}{checksum} was tested at {counted(tested_at, 'site')}."
        yield from _operating_point(data, rows)
    for column, opening in (("labels", "Labels were"), ("sampling", "The sampling was")):
        if column == "labels" or (sites[column] != NOT_SAMPLED).any():
            designs = sites.groupby(column, sort=False)["site"].agg(lambda names: some_of(names, MOST_NAMED))
            described = [f"{design} ({names})" for design, names in designs.items()]
            yield f"{opening} {designs.index[0] if len(designs) == 1 else '; '.join(described)}."
    by_patient = ", with variances clustered by patient." if (sites["unit"] == "patient").all() else "."
    yield f"The AUROC and calibration are by photograph{by_patient}"


def _without_prediction(data: RunData, subject: str, rows: Sequence[Row]) -> tuple[str, str]:
    count = max(row["n_sites"] for row in rows)
    next_site = "the next hospital" if data.combined else "a new cohort"
    sites = "One site is" if count == 1 else "Two sites are"
    reason = (
        f"A prediction interval takes at least {FEWEST_SITES_TO_PREDICT} sites, since fewer say next to nothing of how "
        "much sites differ."
    )
    if any(pd.notna(row["goal"]) for row in rows):
        reason += " So does the chance of meeting a goal."
    headline = f"{sites} too few to say what {next_site} can expect of {subject}."
    wide = ["With two sites, even these can be very wide: each site’s own estimates say more."] if count == 2 else []
    return headline, " ".join([reason, _means(rows), *wide, *_operating_point(data, rows)])


def _means(rows: Sequence[Row]) -> str:
    """Metrics that rest on different numbers of sites get a sentence each."""
    sentences = []
    for count in dict.fromkeys(row["n_sites"] for row in rows):
        figures = all_of([f"{_name(row['metric'])} is {estimate_text(row)}" for row in rows if row["n_sites"] == count])
        opening = "At its one site, the" if count == 1 else f"Over {count:,} sites, the mean"
        sentences.append(f"{opening} {figures}.")
    return " ".join([*sentences, "In brackets are 95% confidence intervals."])


def _operating_point(data: RunData, rows: Sequence[Row]) -> Iterator[str]:
    if thresholds := [row["threshold"] for row in rows if pd.notna(row["threshold"])]:
        site = included_sites(data).iloc[0]
        yield (
            f"Its sensitivity and specificity are by {site['unit']}, at a threshold of "
            f"{threshold_text(thresholds[0])}, with ungradable photographs {site['ungradable']}."
        )


def _few_errors(sites: pd.DataFrame, metric: str) -> Iterator[str]:
    errors = "missed case" if metric == "sensitivity" else "needless referral"
    if perfect := sites.loc[sites["value"] == 1, "site"].tolist():
        yield (
            f"There was no {errors} at {some_of(perfect, MOST_NAMED)}. Such a site is kept, with half a patient added "
            "to each outcome."
        )
    # The variance of a logit is 1 / errors + 1 / the rest, so this is nearly the number of errors.
    effective_errors = 1 / (sites["effect_variance"] * sites["value"].clip(lower=0.5))
    if sites["value"].median() > 0.5 and (effective_errors < FEW_ERRORS).mean() > 0.5:
        yield f"Most sites have only a few {errors}s, which tends to make the mean {metric} too low."


def _name(metric: str) -> str:
    """Within a sentence."""
    return metric_name(metric) if metric == "auroc" else metric_name(metric).lower()


def _with_article(row: Row) -> str:
    return "an AUROC" if row["metric"] == "auroc" else f"a {row['metric']}"
