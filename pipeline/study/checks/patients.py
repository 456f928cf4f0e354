"""Patient ids that are missing, or that may join or divide patients wrongly."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from statistics import median

from pipeline.core.problems import Findings, counted, some_of
from pipeline.core.vocabulary import FEWEST_PATIENTS_IN_A_LEVEL
from pipeline.core.warning_kinds import Kind
from pipeline.study.photographs import Photograph, comparable_id
from pipeline.study.study import Study

# One id is doubted when it has so many times the photographs of a typical patient, and this share of its source's.
TIMES_TYPICAL = 10
MOST_SHARE = 0.2


def warn_of_missing_ids(study: Study, findings: Findings) -> None:
    uses = [use for use in study.splits if study.photographs[use.image_id].patient is None]
    counts = Counter(study.photographs[image_id].source for image_id in {use.image_id for use in uses})
    if counts:
        cohorts = {use.cohort for use in uses}
        sources = some_of((f"{source} {count:,}" for source, count in sorted(counts.items())), most=6)
        leak = "two photographs of one person may lie in training and test, and " if study.trains else ""
        findings.warn(
            f"No patient id for {counted(counts.total(), 'photograph')} ({sources}). Each counts as its own patient, "
            f"so {leak}intervals may be too narrow.",
            kind=Kind.POSSIBLE_LEAK if study.trains else Kind.PATIENT_IDS,
            cohort=cohorts.pop() if len(cohorts) == 1 else None,
        )


def warn_of_doubtful_ids(study: Study, findings: Findings) -> None:
    photographs = study.photographs.values()
    identified = [photograph for photograph in photographs if photograph.patient is not None]
    _warn_of_spellings(identified, findings)
    _warn_of_divided_ids(identified, findings)
    _warn_of_eyes_with_both_labels(identified, findings)
    _warn_of_one_patient_sources(photographs, findings)
    by_source = defaultdict(list)
    for photograph in identified:
        by_source[photograph.source].append(photograph)
    for source, of_source in by_source.items():
        _warn_of_merged_patients(source, of_source, findings)


def _warn_of_divided_ids(photographs: Iterable[Photograph], findings: Findings) -> None:
    """Within one table and cohort, an id that comes twice is most likely one person."""
    keys = defaultdict(set)
    for photograph in photographs:
        keys[photograph.listed_in, photograph.cohort, comparable_id(photograph.patient or "")].add(
            photograph.patient_key
        )
    if divided := [patient for (*_, patient), found in keys.items() if len(found) > 1]:
        findings.warn(
            f"Taken for different patients: {counted(len(divided), 'id')} that one table gives under several sources. "
            "A source is a site that numbers its own patients: name a column of cameras camera, not source.",
            divided,
            kind=Kind.POSSIBLE_LEAK,
        )


def _warn_of_spellings(photographs: Iterable[Photograph], findings: Findings) -> None:
    spellings = defaultdict(set)
    for photograph in photographs:
        spellings[photograph.source, photograph.patient_key].add(photograph.patient or "")
    if merged := [" and ".join(sorted(found)) for found in spellings.values() if len(found) > 1]:
        findings.warn(
            f"Taken for one patient each: {counted(len(merged), 'id')} written in several letter cases, or with and "
            "without leading zeros. If they are different people, give them different ids.",
            merged,
            kind=Kind.PATIENT_IDS,
        )


def _warn_of_one_patient_sources(photographs: Iterable[Photograph], findings: Findings) -> None:
    keys = {(photograph.source, photograph.patient_key) for photograph in photographs}
    patients = Counter(source for source, _ in keys)
    if (alone := sum(count == 1 for count in patients.values())) >= FEWEST_PATIENTS_IN_A_LEVEL:
        findings.warn(
            f"{alone:,} sources have one patient each. A source is a site or data set, and its name leaves with every "
            "export. If that column holds anything else, such as a file or a person, rename it or add it to "
            "ignore_columns.",
            kind=Kind.HOW_READ,
        )


def _warn_of_eyes_with_both_labels(photographs: Iterable[Photograph], findings: Findings) -> None:
    """This happens where the folders glaucoma/ and normal/ both number their patients from 1."""
    labels = defaultdict(set)
    for photograph in photographs:
        if photograph.label and photograph.eye in ("right", "left"):
            labels[photograph.patient_key, photograph.eye, photograph.visit].add(photograph.label)
    eyes = sorted({f"the {eye} eye of {key[-1]}" for (key, eye, _), found in labels.items() if len(found) > 1})
    if eyes:
        findings.warn(
            f"Labelled glaucoma in one photograph and normal in another: {counted(len(eyes), 'eye')}. If different "
            "people share an id, the figures by patient are wrong: give each their own. If the label changed "
            "over time, add a visit column.",
            eyes,
            kind=Kind.MERGED_PATIENTS,
        )


def _warn_of_merged_patients(source: str, photographs: Collection[Photograph], findings: Findings) -> None:
    counts = Counter(photograph.patient or "" for photograph in photographs)
    largest, *others = (count for _, count in counts.most_common())
    outsized = largest >= max(TIMES_TYPICAL * median(others or [1]), MOST_SHARE * counts.total())
    for patient, count in counts.items():
        if count == largest and outsized:
            tagged = any(photograph.patient_from_tag for photograph in photographs if photograph.patient == patient)
            findings.warn(
                f"One patient id holds {count:,} of the {counts.total():,} photographs with an id in {source}, so they "
                "count as one patient. If it stands for a missing id, "
                + ("add a patient column, which wins over DICOM's PatientID tag." if tagged else "empty those cells."),
                [f"the id {patient}"],
                kind=Kind.MERGED_PATIENTS,
            )
