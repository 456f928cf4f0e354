"""The two phases of a sampled cohort in words, the same on the terminal, on the pages and in reports.

In the first phase every patient is scored. In the second some are graded, and their weights stand for the rest.
"""

from dataclasses import dataclass

from pipeline.analysis.sampling import ASSUMPTION, ESTIMATED
from pipeline.core.problems import counted, some_of
from pipeline.core.screening_terms import Unit
from pipeline.core.vocabulary import TEST
from pipeline.store.reader import Run

INTERIM = "Interim result"
HOW_TO_SAMPLE = "“fundusgap sample” draws the patients who are worth grading."
PROBES_OUTDATED = (
    "The stress test and the other results on altered photographs are not given for {cohort}. They were measured on "
    "the photographs that had a label before, which are unlike the rest. The earlier run has them."
)


@dataclass(frozen=True)
class Phases:
    """Of one cohort's test set. The counts are of patients."""

    cohort: str
    patients: int
    drawn: int
    graded: int
    interim: bool
    strata: int = 0  # none where every patient is graded
    estimated: bool = False  # whether the probabilities were estimated from the scores
    by_photograph: bool = False  # whether single photographs were chosen, so that a patient can be in several strata
    unrepresented: int = 0  # in strata with no label
    unrepresented_scores: str = ""

    @property
    def weighted(self) -> bool:
        return self.strata > 0 and not self.unrepresented

    @property
    def whom_to_grade(self) -> str:
        who = (
            f"with these scores: {self.unrepresented_scores}"
            if self.unrepresented_scores
            else "in strata with no label"
        )
        return f"grade a random sample of the {counted(self.unrepresented, 'patient')} {who}"

    def sentences(self) -> list[str]:
        """What must be read with any figure of the cohort."""
        said = []
        if self.interim:
            progress = f"{self.graded:,} of the {self.drawn:,} patients drawn from {self.cohort} are graded"
            said.append(f"{INTERIM}: {progress if self.graded < self.drawn else 'some grades are still to come'}.")
        if self.unrepresented:
            who = f"with these scores: {self.unrepresented_scores}" if self.unrepresented_scores else "in some strata"
            said.append(
                f"On {self.cohort}, there is no label for any of the {counted(self.unrepresented, 'patient')} {who}. "
                "Glaucoma among them would go unseen, so there is no sensitivity until some of them are graded."
            )
            said.append("Go on grading." if self.interim else HOW_TO_SAMPLE)
        elif self.weighted:
            effect = f"the {counted(self.graded, 'graded patient')} stand for all {self.patients:,}"
            if self.by_photograph:
                effect = "the graded photographs stand for them all"
            said.append(f"Estimates on {self.cohort} are weighted, so that {effect}; counts are of the graded.")
            if self.estimated:
                said.append(f"The chance of being graded was estimated from the scores. {ASSUMPTION}")
        return said


def phases_of(run: Run) -> dict[str, Phases]:
    """By cohort, for those that were sampled or are still being graded."""
    unfinished = {row["cohort"]: row for row in run.rows("gradings") if row["interim"]}
    phases = {
        cohort: Phases(cohort, row["n_patients"], row["n_drawn"], row["n_graded"], interim=True)
        for cohort, row in unfinished.items()
    }
    for cohort, strata in run.table("sampling_strata", split=TEST).groupby("cohort", sort=False):
        patients, drawn, graded = (int(strata[column].sum()) for column in ("n_patients", "n_drawn", "n_graded"))
        unlabelled = strata[strata["n_graded"] == 0]
        phases[cohort] = Phases(
            cohort,
            patients,
            drawn,
            graded,
            interim=cohort in unfinished or graded < drawn,
            strata=len(strata),
            estimated=bool((strata["probabilities"] == ESTIMATED).any()),
            by_photograph=bool((strata["unit"] == Unit.PHOTOGRAPH).any()),
            unrepresented=int(unlabelled["n_patients"].sum()),
            unrepresented_scores=some_of(unlabelled["scores"].dropna()),
        )
    return phases
