"""The organiser's page: progress and agreement. It shows no photograph or grade: the organiser may be a reader."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import streamlit as st

from dashboard.grading.worklist import adjudicator_list, time_left
from dashboard.views import markup
from pipeline.core import wording
from pipeline.core.problems import counted
from pipeline.core.vocabulary import GRADE_CALLS
from pipeline.stats.agreement import cohen_kappa
from pipeline.store.grades import GradeStore, Panel, Presentation, Role
from pipeline.study.grading.adjudication import Decision, Outcome, decisions

REFRESH_SECONDS = 10


@st.fragment(run_every=REFRESH_SECONDS)
def show_progress(store: GradeStore) -> None:
    st.html(f'<div class="fg-organiser">{progress_html(store)}</div>')


def progress_html(store: GradeStore) -> str:
    presentations, panel = store.presentations(), store.panel()
    patients = {photograph.image_id: photograph.patient for photograph in store.photographs()}
    decided = decisions(presentations, panel)
    return "".join(
        [
            _headline(decided, patients),
            _outcome_tiles(decided, panel),
            markup.section("Progress", "A reader’s count includes the photographs that come twice."),
            markup.table(progress_table(presentations, panel)),
            markup.section(
                "Agreement",
                "Grades agree where both are glaucoma (probable or definite), both nonglaucoma, or both neither. "
                "Kappa is Cohen’s, on the photographs graded glaucoma or nonglaucoma both times. It describes this "
                "sample, unweighted, and not the archive.",
            ),
            markup.table(agreement_table(presentations, patients)),
        ]
    )


def _headline(decided: Mapping[str, Decision], patients: Mapping[str, str]) -> str:
    total = len(set(patients.values()))
    waiting = len({patients[image_id] for image_id, decision in decided.items() if decision.is_pending})
    command = "“fundusgap evaluate RUN --sample DIR”"
    if not waiting:
        return markup.heading(f"Grading is complete for {counted(total, 'patient')}", f"Now run {command}.")
    return markup.heading(
        f"Grading is complete for {total - waiting:,} of {counted(total, 'patient')}",
        f"This page updates itself. Until grading is complete, {command} gives an interim result.",
    )


def _outcome_tiles(decided: Mapping[str, Decision], panel: Panel) -> str:
    counts = Counter("labelled" if decision.label else decision.outcome.value for decision in decided.values())
    undecided = Outcome.AWAITING_ADJUDICATOR if panel.adjudicator else Outcome.UNRESOLVED
    shown = ("labelled", Outcome.UNGRADABLE, Outcome.ANOMALOUS, undecided, Outcome.AWAITING_READERS)
    total = f"of {counted(len(decided), 'photograph')}"
    return markup.tiles((outcome.capitalize(), f"{counts[outcome]:,}", total) for outcome in shown)


def progress_table(presentations: Sequence[Presentation], panel: Panel) -> pd.DataFrame:
    rows = []
    for name in panel.names:
        if name == panel.adjudicator:
            role, worklist = Role.ADJUDICATOR, adjudicator_list(presentations, panel)
        else:
            role, worklist = Role.READER, [shown for shown in presentations if shown.reader == name]
        graded = f"{sum(shown.grade is not None for shown in worklist):,} of {len(worklist):,}"
        rows.append((name, role.capitalize(), graded, time_left(worklist) or "–"))
    return pd.DataFrame(rows, columns=["Name", "Role", "Graded", "Time left"])


def agreement_table(presentations: Sequence[Presentation], patients: Mapping[str, str]) -> pd.DataFrame:
    """Each pair of readers, and then each reader's first and second grades of the repeated photographs."""
    readers = list(dict.fromkeys(shown.reader for shown in presentations if shown.role == Role.READER))
    first: dict[str, dict[str, bool | None]] = {name: {} for name in readers}
    second: dict[str, dict[str, bool | None]] = {name: {} for name in readers}
    for shown in presentations:
        if shown.grade and shown.role == Role.READER:
            (second if shown.is_repeat else first)[shown.reader][shown.image_id] = GRADE_CALLS[shown.grade]
    pairs = [(f"{a} and {b}", first[a], first[b]) for a, b in combinations(readers, 2)]
    pairs += [(f"{name}, on repeats", first[name], second[name]) for name in readers]
    rows = [(title, *_agreement(a, b, patients)) for title, a, b in pairs]
    return pd.DataFrame(rows, columns=["Readers", "Grades agree", "Kappa (95% interval)"])


def _agreement(
    a: Mapping[str, bool | None], b: Mapping[str, bool | None], patients: Mapping[str, str]
) -> tuple[str, str]:
    both = sorted(a.keys() & b.keys())
    if not both:
        return "none yet", "–"
    same = sum(a[image_id] == b[image_id] for image_id in both)
    calls_a, calls_b = (np.array([calls[image_id] for image_id in both], float) for calls in (a, b))
    kappa = cohen_kappa(calls_a, calls_b, pd.factorize(np.array([patients[image_id] for image_id in both]))[0])
    return f"{same:,} of {len(both):,} ({same / len(both):.0%})", wording.with_reason(kappa.row())
