"""`combine`: a meta-analysis of sites' summaries, published as a run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.analysis.sites.compatibility import MOST_NAMED, check_sites, differing
from pipeline.analysis.sites.pooling import Sites, pool_sites, site_row
from pipeline.config.screening import ScreeningSettings, flag_of
from pipeline.config.summary_file import SUMMARY_FILE, CohortResult, Summary, read_summary, safe_text
from pipeline.core.problems import Findings, InputError, Notice, Problem, some_of
from pipeline.core.screening_terms import stated_percent
from pipeline.core.site_terms import PARTLY_GRADED
from pipeline.core.vocabulary import CLASSIFICATION, THRESHOLD_METRICS
from pipeline.core.warning_kinds import Kind
from pipeline.store.description import COMBINE
from pipeline.store.tables import Tables, meta, warnings
from pipeline.store.writer import draft_run
from pipeline.study.describing import STATISTICS_LIBRARIES, versions

MOST_SITES = 1000


def combine(files: Sequence[tuple[str | None, Path]], out: Path, goals: ScreeningSettings) -> Path:
    """Each of `files` has its site's name, or None to be named after the file. Returns the run's folder."""
    findings = Findings()
    sites, summaries = _read_sites(files, findings)
    findings.raise_errors()
    check_sites(sites, summaries, findings)
    goals = _agreed_goals(goals, summaries, findings)
    findings.raise_errors()
    pooled = pool_sites(sites, goals)
    if not pooled["meta_analysis"]:
        raise InputError(Problem(some_of(sites), "no estimate has an interval", "Add a site with more patients"))
    description = meta(study=out.resolve().name, profile=COMBINE, settings_json="{}", screening=goals)
    synthetic = any(summary.synthetic for summary in summaries.values())
    description += meta(synthetic=synthetic, versions=versions(STATISTICS_LIBRARIES))
    with draft_run(out) as draft:
        notices = warnings(*findings.warnings, *_notices(sites, summaries))
        return draft.publish(Tables.joined([description, _describe(sites, summaries), notices, pooled]))


def _read_sites(files: Sequence[tuple[str | None, Path]], findings: Findings) -> tuple[Sites, dict[str, Summary]]:
    """Each cohort of a summary is a site. Returns their results and their summaries, by site."""
    if not 0 < len(files) <= MOST_SITES:
        raise InputError(Problem("combine", f"it was given {len(files):,} summaries", f"Give 1 to {MOST_SITES:,}"))
    sites: dict[str, CohortResult] = {}
    summaries: dict[str, Summary] = {}
    paths: dict[str, Path] = {}
    for given_name, given_path in files:
        path = given_path / SUMMARY_FILE if given_path.is_dir() else given_path
        default_name = path.resolve().parent.name if path.name == SUMMARY_FILE else path.stem
        name = safe_text(given_name or default_name).strip() or "site"
        try:
            summary = read_summary(path, name)
        except InputError as error:
            findings.errors += error.problems
            continue
        for result in summary.cohorts:
            site = name if len(summary.cohorts) == 1 else f"{name}: {result.cohort}"
            if site in paths:
                fix = "Give each summary once, under a name of its own, as in north=FILE"
                findings.error(site, f"both {paths[site]} and {path} have this name", fix)
            sites[site], summaries[site], paths[site] = result, summary, path
    if len(sites) > MOST_SITES:
        findings.error("combine", f"the summaries hold {len(sites):,} cohorts", f"Give at most {MOST_SITES:,}")
    return sites, summaries


def _agreed_goals(stated: ScreeningSettings, summaries: Mapping[str, Summary], findings: Findings) -> ScreeningSettings:
    """A goal that the command does not state is the one that the sites stated."""
    for key in (f"min_{metric}" for metric in THRESHOLD_METRICS):
        goals = {site: goal for site, summary in summaries.items() if (goal := getattr(summary, key))}
        if getattr(stated, key) is not None or not goals:
            continue
        if conflict := differing(goals, stated_percent):
            findings.error(flag_of(key), f"the sites state different goals: {conflict}", "Give the one that is meant")
        stated = replace(stated, **{key: next(iter(goals.values()))})
    return stated


def _describe(sites: Sites, summaries: Mapping[str, Summary]) -> Tables:
    models = [model for result in sites.values() for model in result.models]
    names = dict.fromkeys(model.name for model in models)
    return meta(checksums={model.name: model.sha256 for model in models if model.sha256}) + Tables(
        cohorts=({"cohort": site} for site in sites),
        models=({"task": CLASSIFICATION, "model": name, "trained_on": []} for name in names),
        sites=(
            site_row(site, result) | {"run": summaries[site].run, "fundusgap": summaries[site].fundusgap}
            for site, result in sites.items()
        ),
    )


def _notices(sites: Sites, summaries: Mapping[str, Summary]) -> Iterator[Notice]:
    if interim := [site for site, result in sites.items() if PARTLY_GRADED in result.sampling]:
        yield Notice(
            f"These are interim results: grading is not finished at {some_of(interim, MOST_NAMED)}.", kind=Kind.INTERIM
        )
    below_chance = [
        f"{model.name} at {site}"
        for site, result in sites.items()
        for model in result.models
        if "auroc" in model.estimates and model.estimates["auroc"].ci_high < 0.5
    ]
    if below_chance:
        yield Notice(
            f"The AUROC is clearly under 0.5 for {some_of(below_chance)}. Ask whether scores or labels are reversed.",
            kind=Kind.BELOW_CHANCE,
        )
    synthetic = [site for site, summary in summaries.items() if summary.synthetic]
    if 0 < len(synthetic) < len(summaries):
        yield Notice(
            f"The summaries of {some_of(synthetic, MOST_NAMED)} are synthetic, so the whole run is marked synthetic.",
            kind=Kind.SITES_UNCHECKED,
        )
    if warned := [site for site, summary in summaries.items() if summary.warnings]:
        yield Notice(
            f"The runs of {some_of(warned, MOST_NAMED)} had warnings, which stay at the sites. Ask what they say.",
            kind=Kind.SITES_UNCHECKED,
        )
