"""The one rule that turns the grades of a photograph into its label, whether they come from the pages or a sheet."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum

from pipeline.core.vocabulary import GLAUCOMA, GRADE_CALLS, NORMAL
from pipeline.store.grades import GradeStore, Panel, Presentation, Role

RULE = (
    "Probable and definite glaucoma count as glaucoma, and nonglaucoma as normal. Readers disagree where their grades "
    "differ between glaucoma, normal and neither (anomalous or nongradable). The adjudicator's grade is final. Without "
    "an adjudicator, more than half of the readers must agree, or the photograph is unresolved. Ungradable, anomalous "
    "and unresolved photographs have no label, and are counted. A reader's second grade of a repeated photograph is "
    "used only for that reader's agreement with themselves."
)


class Outcome(StrEnum):
    GLAUCOMA = GLAUCOMA
    NORMAL = NORMAL
    UNGRADABLE = "ungradable"
    ANOMALOUS = "anomalous"
    UNRESOLVED = "unresolved"
    AWAITING_READERS = "awaiting readers"
    AWAITING_ADJUDICATOR = "awaiting the adjudicator"


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    disagreed: bool = False  # whether the readers did
    adjudicated: bool = False

    @property
    def label(self) -> str | None:
        return self.outcome.value if self.outcome in (Outcome.GLAUCOMA, Outcome.NORMAL) else None

    @property
    def is_pending(self) -> bool:
        """Whether a grade is still to come. A result with such photographs is an interim one."""
        return self.outcome in (Outcome.AWAITING_READERS, Outcome.AWAITING_ADJUDICATOR)


def decide(
    grades: Collection[str], adjudication: str | None = None, *, complete: bool = True, has_adjudicator: bool = False
) -> Decision:
    """Applies RULE to one photograph.

    `grades` holds one key of GRADE_CALLS from each reader who graded it, and `complete` says whether that is everyone
    who is to grade it. `has_adjudicator` says whether someone is to settle disagreements.
    """
    votes = Counter(GRADE_CALLS[grade] for grade in grades)
    disagreed = len(votes) > 1
    if adjudication is not None:
        return Decision(_outcome([adjudication]), disagreed, adjudicated=True)
    if not complete or not grades:
        return Decision(Outcome.AWAITING_READERS, disagreed)
    if disagreed and has_adjudicator:
        return Decision(Outcome.AWAITING_ADJUDICATOR, disagreed)
    leading, count = votes.most_common(1)[0]
    if 2 * count <= len(grades):
        return Decision(Outcome.UNRESOLVED, disagreed)
    return Decision(_outcome([grade for grade in grades if GRADE_CALLS[grade] == leading]), disagreed)


def _outcome(agreeing: list[str]) -> Outcome:
    """A reader who saw an anomalous disc could see the disc, so anomalous prevails over nongradable."""
    is_glaucoma = GRADE_CALLS[agreeing[0]]
    if is_glaucoma is None:
        return Outcome.ANOMALOUS if "anomalous" in agreeing else Outcome.UNGRADABLE
    return Outcome.GLAUCOMA if is_glaucoma else Outcome.NORMAL


def first_grades(presentations: Iterable[Presentation]) -> dict[str, dict[str, str]]:
    """The readers' grades by image id and reader, as last corrected, without repeats and without the adjudicator's."""
    grades: dict[str, dict[str, str]] = defaultdict(dict)
    for shown in presentations:
        if shown.grade and shown.role == Role.READER and not shown.is_repeat:
            grades[shown.image_id][shown.reader] = shown.grade
    return dict(grades)


def decisions(presentations: Collection[Presentation], panel: Panel) -> dict[str, Decision]:
    """By image id. A photograph waits for the people on the panel; the grades of those who have left it still count."""
    grades = first_grades(presentations)
    adjudicated = [shown for shown in presentations if shown.grade and shown.role == Role.ADJUDICATOR]
    adjudications = {
        shown.image_id: shown.grade for shown in sorted(adjudicated, key=lambda shown: shown.revision or 0)
    }
    return {
        image_id: decide(
            grades.get(image_id, {}).values(),
            adjudications.get(image_id),
            complete=grades.get(image_id, {}).keys() >= set(panel.readers),
            has_adjudicator=panel.adjudicator is not None,
        )
        for image_id in dict.fromkeys(shown.image_id for shown in presentations)
    }


def stored_decisions(store: GradeStore) -> dict[str, Decision]:
    """A photograph that was drawn after the latest `fundusgap grade` is absent, and awaits its readers."""
    return decisions(store.presentations(), store.panel())
