"""Whether sites' summaries measure the same thing, and each count once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping

from pipeline.analysis.sites.pooling import Sites
from pipeline.config.summary_file import CohortResult, ModelResult, Summary
from pipeline.core.problems import Findings, some_of
from pipeline.core.warning_kinds import Kind

MOST_NAMED = 10


def check_sites(sites: Sites, summaries: Mapping[str, Summary], findings: Findings) -> None:
    """`summaries` has each site's summary, which several sites share where it has several cohorts."""
    _check_repeats(sites, summaries, findings)
    if units := differing({site: result.unit for site, result in sites.items()}, "by {}".format):
        fix = "A table without patient ids is counted by photograph: add its patient column, and export it again"
        findings.error("combine", f"the sites count in different units: {units}", fix)
    if rules := differing({site: result.ungradable for site, result in sites.items()}, str):
        fix = "Ask the sites to export with one release of fundusgap"
        findings.error("combine", f"the sites treat ungradable photographs differently: {rules}", fix)
    by_model: dict[str, dict[str, ModelResult]] = defaultdict(dict)
    for site, result in sites.items():
        for model in result.models:
            by_model[model.name][site] = model
    for name, results in by_model.items():
        _check_model(name, results, findings)
        if len(by_model) > 1 and (lacking := [site for site in sites if site not in results]):
            findings.warn(
                f"{name} has no results from {some_of(lacking, MOST_NAMED)}. Compare models by their paired "
                "differences, since their means are of different sites.",
                kind=Kind.SITES_UNCHECKED,
            )


def differing(values: Mapping[str, Hashable], shown: Callable[..., str]) -> str:
    """Each value with the sites that have it, or nothing where all have the same."""
    sites_of = _sites_of(values.items())
    described = [f"{shown(value)} at {some_of(sites, MOST_NAMED)}" for value, sites in sites_of.items()]
    return "; ".join(described) if len(described) > 1 else ""


def _check_model(name: str, results: Mapping[str, ModelResult], findings: Findings) -> None:
    identified = {site: model for site, model in results.items() if model.sha256}
    checksums = differing({site: model.sha256 for site, model in identified.items()}, "sha256 {:.12}".format)
    preprocessing = differing({site: model.preprocessing for site, model in identified.items()}, "{!r:.300}".format)
    thresholds = differing({site: model.threshold for site, model in results.items()}, _threshold_text)
    if checksums:
        fix = "Have every site validate the same file, or give each model its own name"
        findings.error("combine", f"different models are named {name!r}: {checksums}", fix)
    elif preprocessing:
        fix = "Have every site validate with the same model file"
        findings.error("combine", f"the model files of {name!r} prepare photographs differently: {preprocessing}", fix)
    if thresholds:
        fix = "Agree on one, and have every site give it with --threshold and export again"
        findings.error("combine", f"the sites use different thresholds for {name!r}: {thresholds}", fix)
    if len(results) > 1 and (unidentified := [site for site in results if site not in identified]):
        findings.warn(
            f"{name} has no checksum from {some_of(unidentified, MOST_NAMED)}, where it came as scores. Only its name "
            "says that it is the same model at every site.",
            kind=Kind.SITES_UNCHECKED,
        )


def _check_repeats(sites: Sites, summaries: Mapping[str, Summary], findings: Findings) -> None:
    """A cohort is known by its run, and if it was analysed again, by its counts together with a model's AUROC."""

    def marks(site: str, result: CohortResult) -> set[Hashable]:
        counts = result.photographs, result.with_glaucoma, result.without_glaucoma
        by_results = {
            (counts, *(model.estimates.get(metric) for metric in ("auroc", "calibration_intercept")))
            for model in result.models
            if "auroc" in model.estimates
        }
        return {(summaries[site].run, result.cohort, counts), *by_results}

    sites_of = _sites_of((site, mark) for site, result in sites.items() for mark in marks(site, result))
    for repeated in sorted({tuple(names) for names in sites_of.values() if len(names) > 1}):
        what = f"{some_of(repeated, MOST_NAMED)} are the same patients' results, which would count more than once"
        findings.error("combine", what, "Give it once. Sites that share a cohort can leave it out with export --cohort")


def _sites_of(values: Iterable[tuple[str, Hashable]]) -> dict[Hashable, list[str]]:
    sites_of = defaultdict(list)
    for site, value in values:
        sites_of[value].append(site)
    return sites_of


def _threshold_text(threshold: float | None) -> str:
    """In full, so that two that differ never look alike."""
    return "none" if threshold is None else repr(threshold)
