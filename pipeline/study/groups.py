"""Who counts as one patient: those who share an id, and those who share a photograph."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from pipeline.config.study_file import Cohort
from pipeline.study.photographs import Copies, Photograph, Use


class Place(NamedTuple):
    """A cohort and a source, within which patient ids are taken to be unique."""

    cohort: str
    source: str

    def __str__(self) -> str:
        return self.cohort if self.source == self.cohort else f"{self.cohort} ({self.source})"


def patient_groups(photographs: Collection[Photograph], copies: Iterable[Copies] = ()) -> dict[str, str]:
    """Each photograph's group: the unit of splits and of intervals. It is named after its first image id."""
    by_patient = defaultdict(list)
    for photograph in photographs:
        by_patient[photograph.patient_key].append(photograph.id)
    groups = {image_id: name for ids in by_patient.values() for name in [min(ids)] for image_id in ids}
    linked = DisjointSet()
    for copy_set in copies:
        names = [groups[copy.id] for copy in copy_set.photographs if copy.id in groups]
        for name in names:
            linked.add(name)
            linked.merge(names[0], name)
    merged = {name: min(subset) for subset in linked.subsets() for name in subset}
    return {image_id: merged.get(name, name) for image_id, name in groups.items()}


def cohorts_sharing_patients(cohorts: Mapping[str, Cohort]) -> dict[str, set[str]]:
    """For each cohort that `shares_patients_with` joins to others, all the cohorts that are joined."""
    joined: dict[str, set[str]] = {}
    for name, cohort in cohorts.items():
        if cohort.shares_patients_with:
            together = set().union(*(joined.get(other, {other}) for other in (name, *cohort.shares_patients_with)))
            joined |= dict.fromkeys(together, together)
    return joined


def join_patient_ids(cohorts: Mapping[str, Cohort], uses: Iterable[Use], photographs: Mapping[str, Photograph]) -> None:
    """Give cohorts that share patients one scope for their ids, whatever their sources."""
    if joined := cohorts_sharing_patients(cohorts):
        scopes = {
            photographs[use.image_id].source.casefold(): min(joined[use.cohort]) for use in uses if use.cohort in joined
        }
        for photograph in photographs.values():
            photograph.id_scope = scopes.get(photograph.source.casefold())
