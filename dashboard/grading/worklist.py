"""Whose link it is, and what that person has to grade."""

import secrets
from collections.abc import Collection, Sequence
from statistics import fmean

from pipeline.store.grades import GradeStore, Panel, Person, Presentation, Role
from pipeline.study.grading.adjudication import Outcome, decisions

RECENT_GRADES = 50
FEWEST_FOR_A_PACE = 5
LONGEST_LOOK_SECONDS = 120  # A longer one was a break.


def person_with(store: GradeStore, token: str) -> Person | None:
    """None for a wrong link, and for that of someone who is no longer named."""
    panel = store.panel()
    for person in store.people():
        if secrets.compare_digest(person.token.encode(), token.encode()):
            return person if person.role == Role.ORGANISER or person.name in panel.names else None
    return None


def adjudicator_list(presentations: Collection[Presentation], panel: Panel) -> list[Presentation]:
    """What the adjudicator has graded, in that order, and then the disagreements that are still open."""
    decided = decisions(presentations, panel)
    listed = [shown for shown in presentations if shown.reader == panel.adjudicator]
    graded = sorted((shown for shown in listed if shown.grade), key=lambda shown: shown.revision or 0)
    return graded + [shown for shown in listed if decided[shown.image_id].outcome == Outcome.AWAITING_ADJUDICATOR]


def time_left(worklist: Sequence[Presentation]) -> str:
    """At the person's recent pace. Empty before there is a pace, and at the end."""
    timed = sorted((shown.revision, shown.seconds) for shown in worklist if shown.seconds is not None)
    remaining = sum(shown.grade is None for shown in worklist)
    if len(timed) < FEWEST_FOR_A_PACE or not remaining:
        return ""
    pace = fmean(min(seconds, LONGEST_LOOK_SECONDS) for _, seconds in timed[-RECENT_GRADES:])
    hours, minutes = divmod(max(1, round(remaining * pace / 60)), 60)
    return f"about {hours} h {minutes} min" if hours else f"about {minutes} min"
