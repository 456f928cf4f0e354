"""What earlier releases stored differently, and how it is shown today. No view knows of an earlier release.

An upgrade replaces tables in memory only. `fundusgap.load(...).table(...)` gives what was stored.
"""

import re
from collections.abc import Callable, Iterator
from operator import itemgetter

from pipeline.core.arrays import Row
from pipeline.core.problems import Notice
from pipeline.core.vocabulary import BY_REGRESSION, CLASSIFICATION, SEGMENTATION, Cause, Disc, DiscOrigin, Verdict
from pipeline.core.warning_kinds import Kind
from pipeline.store.attributes import personal_attributes
from pipeline.store.in_use import IN_USE_KEYS
from pipeline.store.reader import Run
from pipeline.store.tables import Tables, warning_row, warnings

NOTICE_OPENING = "An earlier release stored"

# The statistics that are computed again from a run's scores, where it has none or has them by an earlier rule.
_RECOMPUTED = (
    *(f"{name}_in_use" for name in IN_USE_KEYS),
    *("screening", "screening_outcomes", "screening_gaps", "verdicts", "fairness", "ungradable_rates"),
)
_KINDS_OF_THE_FIRST_RELEASE = {CLASSIFICATION: "ResNet-50, trained in full", SEGMENTATION: "DeepLabv3-ResNet50"}
_PROBE_WITH_EXAMPLES = "disc blanked"
_DISC_BY_ORIGIN = {
    DiscOrigin.GIVEN: Disc.GIVEN,
    DiscOrigin.PREDICTED: Disc.FOUND,
    DiscOrigin.UNTRUSTED: Disc.FOUND,
    DiscOrigin.NOT_FOUND: Disc.NOT_FOUND,
}
# Stored phrases that could be misread, or that no longer hold for the results beside them.
_REWORDED = {
    "with no place in the sample": "not drawn for the random sample",
    "does not part the labels at home": "does not separate glaucoma from normal in its training cohort",
    "gives the label away on": "predicts glaucoma in",
    "that a segmenter searched": "that came without a mask",
    "What that costs could not be tried": "Its effect was not measured",
    "What cropping costs takes": "Measuring the effect of cropping takes",
    "the screening figures count them as ungradable": "a second screening analysis refers them",
    "frozen, with a fitted last layer": BY_REGRESSION,
    "the frozen threshold": "the validation threshold",
    "Its last layer has": "It has",
    "Its last layer is fitted again to": "It learns again from",
}
# How earlier releases, which stored no kinds, began the warnings that a sample's grades can outdate.
_WARNINGS_OF_LABELS = {
    Kind.LEFT_OUT_FOR_LABEL: (
        "(?:Left out of classification in {cohort}:|{cohort} has) .* with (?:a suspect|no majority|no label)"
    ),
    Kind.FEW_PATIENTS: "The classification test set of {cohort} has ",
    Kind.UNDECIDED_LEFT_OUT: "The readers of {cohort} tie",
    Kind.READERS_DIFFER_FROM_LABELS: "{cohort} has labels_from_readers",
    Kind.SHORTCUT: "In {cohort}, .* alone predicts the label",
}


def upgraded(run: Run, compute_statistics: Callable[[Run], Tables]) -> Run:
    """The run as this release would have stored it, as far as it holds enough. One warning says what differs.

    `score` and `evaluate RUN` carry observations on into new runs, so a new run too can need an upgrade.
    """
    is_outdated = _has_outdated_statistics(run)
    statistics = compute_statistics(run) if is_outdated else Tables()
    replaced = {name: statistics[name] for name in _RECOMPUTED} if is_outdated else {}

    kept_warnings = (row for row in run.rows("warnings") if not (is_outdated and row["of_screening"]))
    notices = warnings(*_notice(run, is_outdated), kind=Kind.EARLIER_RELEASE)
    notices += Tables(warnings=map(_reworded, kept_warnings)) + statistics
    current = {
        "warnings": list(notices["warnings"]),
        "causes": [_reworded(row) for row in _causes_without_unproven_harm(run)],
        "models": [_reworded(row) for row in _models_with_kinds(run)],
        "remedies": [_reworded(row) for row in run.rows("remedies")],
    }
    replaced |= {name: rows for name, rows in current.items() if rows != run.rows(name)}
    if unchecked := _unchecked_discs(run):
        replaced["disc_checks"] = [*run.rows("disc_checks"), *unchecked]
    return run.with_tables(Tables(**replaced)) if replaced else run


def warnings_with_kinds(run: Run) -> Iterator[Row]:
    """The warnings to carry into a new run. An earlier release's get a kind if they rest on a cohort's labels."""
    cohorts = f"({'|'.join(re.escape(row['cohort']) for row in run.rows('cohorts'))})"
    for row in run.rows("warnings"):
        ranking: Row = {}
        for kind, opening in {} if row["kind"] else _WARNINGS_OF_LABELS.items():
            if found := re.match(opening.format(cohort=cohorts), row["message"]):
                cohort = next(filter(None, found.groups()), None)
                ranking = warning_row(Notice(row["message"], row["examples"] or "", kind, cohort))
        yield {**row, **ranking}


def attributes_to_hide(run: Run) -> list[str]:
    """The stored attributes that could identify a patient, which earlier releases stored unasked.

    An export has only the attributes that the user named. This reads every value, so it is not a part of `upgraded`.
    """
    if run.pseudonymised:
        return []
    return list(personal_attributes(run.table("attributes"), run.table("images"), run.description.screening))


def _has_outdated_statistics(run: Run) -> bool:
    is_current = run.has("metrics_in_use") and run.has("screening_gaps") and run.has("screening_outcomes", "mean_count")
    return not is_current and not run.table("metrics", ["model"], task=CLASSIFICATION).empty


def _notice(run: Run, is_outdated: bool) -> Iterator[str]:
    """At most one. An export has the notice of the run that it was made from."""
    if any(notice.message.startswith(NOTICE_OPENING) for notice in run.warnings):
        return
    sentences = []
    if is_outdated:
        sentences.append(
            "The screening results and the figures at the threshold in use are worked out here from its scores."
        )
        if len(run.table("screening", ["model"])):
            sentences.append(
                "The screening results that it stored can differ: they refer a patient for any photograph of any "
                "visit, and refer what the disc finder judged ungradable."
            )
    if lacking := list(_lacking(run)):
        sentences.append(f"It lacks {', and '.join(lacking)}.")
    if sentences:
        yield " ".join([f"{NOTICE_OPENING} {'' if is_outdated else 'part of '}this run.", *sentences])


def _lacking(run: Run) -> Iterator[str]:
    """What cannot be worked out from the stored tables, and would be in a run that was made again."""

    def holds(table: str, column: str) -> bool:
        return not run.table(table, [column]).empty

    if not run.has("images", "gradable"):
        yield "a record of ungradable photographs"
    if not run.has("missing_values") and holds("attributes", "attribute"):
        yield "counts of missing attributes"
    if not run.has("attention", "other_maps") and holds("attention", "model"):
        yield "a chance level for its attention maps"
    if len(run.table("probes", ["probe"], probe=_PROBE_WITH_EXAMPLES)) and not holds("cause_examples", "image_id"):
        yield "examples of altered photographs"
    if run.pseudonymised and not run.has("withheld_comparisons") and holds("levels", "attribute"):
        yield "a count of the comparisons between subgroups that its export withheld"


def _reworded(row: Row) -> Row:
    reworded = dict(row)
    for column in (column for column in ("message", "examples", "finding", "kind", "description") if row.get(column)):
        for stored, plainer in _REWORDED.items():
            reworded[column] = reworded[column].replace(stored, plainer)
    return reworded


def _causes_without_unproven_harm(run: Run) -> Iterator[Row]:
    """Earlier releases called a shortcut harmful without testing whether hiding it helps. Such a one only differs."""
    gap_of = itemgetter("model", "own_cohort", "other_cohort")
    tested = set(map(gap_of, run.rows("explanations", measure="disc_alone")))
    for row in run.rows("causes"):
        is_unproven = (row["cause"], row["verdict"]) == (Cause.SHORTCUT, Verdict.COSTS) and gap_of(row) not in tested
        yield {**row, "verdict": Verdict.DIFFERS.value} if is_unproven else row


def _models_with_kinds(run: Run) -> list[Row]:
    """The first release had one network for each task, and did not name it."""
    rows: list[Row] = list(run.rows("models"))
    if run.description.from_scores or run.description.combined:
        return rows
    return [{**row, "kind": row["kind"] or _KINDS_OF_THE_FIRST_RELEASE[row["task"]]} for row in rows]


def _unchecked_discs(run: Run) -> list[Row]:
    """Rows of `disc_checks` for the first release's crops, of which only the disc's origin is known."""
    crops = run.table("crops", ["image_id", "disc_origin"], disc_origin=list(_DISC_BY_ORIGIN))
    unchecked = crops[~crops["image_id"].isin(run.table("disc_checks", ["image_id"])["image_id"])]
    return [{"image_id": image_id, "disc": _DISC_BY_ORIGIN[origin].value} for image_id, origin in unchecked.to_numpy()]
