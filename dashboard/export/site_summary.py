"""`export --only summary`: what `fundusgap combine` needs of a run, and nothing about any one patient."""

import hashlib
from collections.abc import Collection, Iterator, Mapping

from dashboard.views.run_data import RunData
from dashboard.views.screening_data import screening_of
from pipeline import __version__
from pipeline.analysis.sites.disclosure import with_subgroups, without_small_labels
from pipeline.analysis.sites.results import CohortResults
from pipeline.config.summary_file import CohortResult, Summary
from pipeline.core.problems import InputError, Problem, some_of
from pipeline.core.site_terms import FEWEST_PATIENTS_IN_A_SUMMARY as FEWEST
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.store.reader import Run


def summary_of(data: RunData, original: Run, cohorts: Collection[str], models: Collection[str]) -> Summary:
    """`data` is the copy that may leave. Of the `original`, only the checksums of its classifiers' weights are taken.

    `cohorts` and `models` name those that are wanted, if not all are.
    """
    if data.combined:
        raise _refusal("this run was itself combined from summaries", "Give `combine` the sites' own summaries")
    _require_known("--cohort", cohorts, data.tested_cohorts(CLASSIFICATION))
    _require_known("--model", models, data.models(CLASSIFICATION, remedied=False))
    screening = screening_of(data)
    results = CohortResults(screening.observed, data.run.rows, screening.screened, cohorts, models)
    withheld = [f"The cohort {cohort}: {reason}." for cohort, reason in results.left_out.items()]
    checksums, shared = _checksums_of_weights(original), []
    for cohort in results.tests:
        result = without_small_labels(results.of_cohort(cohort))
        if result is None:
            withheld.append(f"The cohort {cohort}: each label has fewer than {FEWEST} patients.")
            continue
        aurocs = data.run.rows("subgroups", test_cohort=cohort, metric="auroc")
        result = with_subgroups(result, results, screening.observed.levels, aurocs)
        shared.append(_with_checksums(result, checksums))
        withheld += _withheld_of(result)
    if not shared:
        what = " ".join(["there is no cohort to summarise.", *withheld]).removesuffix(".")
        raise _refusal(what, f"Test a classifier on {FEWEST} or more labelled patients of a cohort that it never saw")
    return Summary(
        synthetic=data.run.synthetic,
        fundusgap=__version__,
        run=data.run.description.run,
        warnings=len(data.table("warnings")),
        min_sensitivity=screening.settings.min_sensitivity,
        min_specificity=screening.settings.min_specificity,
        withheld=withheld,
        cohorts=shared,
    )


def _withheld_of(result: CohortResult) -> Iterator[str]:
    if result.photographs is None:
        label = "with" if result.with_glaucoma is None else "without"
        yield f"In {result.cohort}, all that rests on patients {label} glaucoma: they are fewer than {FEWEST}."


def _checksums_of_weights(run: Run) -> dict[str, str]:
    """By classifier that the run trained. `score` carries the same files to other sites."""
    checksums = {}
    for row in run.rows("models", task=CLASSIFICATION):
        if row["weights"] and not row["parent"] and (run.folder / row["weights"]).is_file():
            with (run.folder / row["weights"]).open("rb") as weights:
                checksums[row["model"]] = hashlib.file_digest(weights, "sha256").hexdigest()
    return checksums


def _with_checksums(result: CohortResult, checksums: Mapping[str, str]) -> CohortResult:
    return result.changed(
        models=[model.changed(sha256=checksums.get(model.name, model.sha256)) for model in result.models]
    )


def _require_known(flag: str, names: Collection[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        what = f"the run has no test results of {some_of(map(repr, unknown))} to summarise"
        raise InputError(Problem(flag, what, f"Name one of: {some_of(known, 20)}"))


def _refusal(what: str, fix: str) -> InputError:
    return InputError(Problem("--only summary", what, fix))
