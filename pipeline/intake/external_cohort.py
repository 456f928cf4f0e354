"""A cohort that is to be scored by a finished run, and which of its photographs that run has met."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from safetensors import SafetensorError, safe_open

from pipeline.config.study_file import Cohort, StudyFile, check_cohort_name, check_sharing, read_study_file
from pipeline.core.problems import Findings, InputError, Problem, counted, one_of
from pipeline.core.progress import Progress
from pipeline.core.threads import in_threads
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, TEST
from pipeline.imaging.vessels import LEAST_LIKENESS, Pattern, candidate_pairs, likeness, vessel_pattern
from pipeline.intake.check import inspect_all, read_tables
from pipeline.intake.manifests import Catalogue
from pipeline.store.blobs import pixels_of
from pipeline.store.reader import Run
from pipeline.store.schema import WEIGHTS
from pipeline.store.tables import Tables, meta
from pipeline.study.checks.patients import warn_of_doubtful_ids
from pipeline.study.checks.shared_patients import IdOverlaps, Place, ids_by_place, is_settled, join_patient_ids
from pipeline.study.copies import Copies, find_copies
from pipeline.study.describing import describe_copies, describe_left_out, describe_photographs
from pipeline.study.groups import patient_groups
from pipeline.study.photographs import Photograph, Use, comparable_id
from pipeline.study.readings import Reading
from pipeline.study.seen_in_training import Seen
from pipeline.tables.sheets import TableSource, location_of

PICTURES_AT_ONCE = 256
_SHARING_CURE = (
    'define the new cohort in a study file, with shares_patients_with = ["NAME"]; if they are not, write '
    "shares_patients_with = []"
)


@dataclass(frozen=True)
class ExternalCohort:
    name: str
    file: StudyFile
    photographs: list[Photograph]  # in the manifest's order
    groups: dict[str, str]  # a patient whom the run knows keeps that run's group
    copies: list[Copies]
    readings: list[Reading]
    trained_by: dict[
        str, set[tuple[str, str]]
    ]  # by image id, the tasks and models that were trained or tuned on its patient
    unreadable: list[Photograph]

    @property
    def left_out(self) -> dict[Use, str]:
        reasons = {photograph.id: photograph.why_left_out for photograph in (*self.photographs, *self.unreadable)}
        return {Use(CLASSIFICATION, self.name, image_id): reason for image_id, reason in reasons.items() if reason}

    @property
    def seen(self) -> Seen:
        return {(task, model, image_id) for image_id, models in self.trained_by.items() for task, model in models}

    def classifier_trained_on(self, model: str, image_id: str) -> bool:
        return (CLASSIFICATION, model) in self.trained_by[image_id]

    def unseen_by_segmenters(self, photographs: Iterable[Photograph]) -> list[Photograph]:
        return [each for each in photographs if all(task != SEGMENTATION for task, _ in self.trained_by[each.id])]

    def describe(self, segmented: bool, first_copy_set: int) -> Tables:
        """Every photograph is of the classification task, even with no classifier, since that gets it its features."""
        uses = [Use(CLASSIFICATION, self.name, each.id) for each in self.photographs if not each.why_left_out]
        uses += [
            Use(SEGMENTATION, self.name, each.id)
            for each in self.photographs
            if each.disc_mask and segmented and not each.model_labelled_mask
        ]
        from_readers = self.file.cohorts[self.name].labels_from_readers
        return (
            Tables(cohorts=[{"cohort": self.name, "test_only": True, "labels_from_readers": from_readers}])
            + (meta(synthetic=True) if self.file.synthetic else Tables())
            + describe_copies(self.copies, first_copy_set)
            + describe_photographs(self.photographs, self.groups, dict.fromkeys(uses, TEST), self.readings)
            + describe_photographs(self.unreadable, {each.id: each.id for each in self.unreadable}, {}, [])
            + describe_left_out(self.left_out)
        )


def read_external_cohort(
    run: Run, source: TableSource, name: str, findings: Findings, progress: Progress
) -> ExternalCohort:
    path = location_of(source)
    _require_weights(run)
    run.verify()
    check_cohort_name(name, "--cohort", findings)
    if name.casefold() in {cohort.casefold() for cohort in run.table("cohorts")["cohort"]}:
        findings.error("--cohort", f"the run has a cohort {name!r} already", "Choose another name")
    findings.raise_errors()
    file = _as_study(path, name, findings)
    cohort = file.cohorts[name]
    check_sharing(cohort, [*run.table("cohorts")["cohort"], name], str(path), findings)
    catalogue = Catalogue(path, findings, name)
    readings = read_tables(path, file, catalogue, findings, None if isinstance(source, Path) else source)
    inspections = inspect_all(catalogue.photographs, file, findings, progress, {})
    photographs = [each for each in catalogue.photographs.values() if each.readable]
    if not photographs and not findings.errors:
        findings.error(str(path), "it lists no photograph that can be read", "Add one")
    findings.raise_errors()
    join_patient_ids(file.cohorts, catalogue.uses, catalogue.photographs)
    copies = find_copies(catalogue.photographs, inspections)
    groups = patient_groups(photographs, (each.photographs for each in copies))
    patterns = {each.id: pattern for each in photographs if (pattern := inspections[each.id].pattern) is not None}
    known = defaultdict(set)
    identified = run.table("splits").merge(run.table("images")).query("has_patient_id")
    same_ids = _same_ids(identified, photographs, cohort.shares_patients_with or [])
    for image_id, old_group in (*same_ids, *_same_vessels(run, patterns, progress)):
        known[groups[image_id]].add(old_group)
    trained = _trained_groups(run)
    trained_by = {key: set().union(*(trained[old] for old in known.get(group, ()))) for key, group in groups.items()}
    groups = {key: min(known.get(group, [group])) for key, group in groups.items()}
    kept = [reading for reading in readings if reading.image_id in groups]
    external = ExternalCohort(
        name,
        catalogue.marked(file),
        photographs,
        groups,
        copies,
        kept,
        trained_by,
        [each for each in catalogue.photographs.values() if not each.readable],
    )
    _warn(external, findings)
    ids = {Place(*place): set(rows["patient"]) for place, rows in identified.groupby(["cohort", "source"])}
    ids |= ids_by_place(catalogue.uses, catalogue.photographs)
    training = {cohort for row in run.rows("models") if row["weights"] for cohort in row["trained_on"]}
    IdOverlaps(str(path), _SHARING_CURE, training).report(
        ids, lambda a, b: name not in (a.cohort, b.cohort) or is_settled(file.cohorts, a, b), findings
    )
    findings.raise_errors()
    return external


def _require_weights(run: Run) -> None:
    files = run.table("models").loc[lambda rows: ~rows["model"].isin(run.description.supplied_models), "weights"]
    if run.pseudonymised or files.isna().any() or not all((run.folder / file).is_file() for file in files):
        cure = "Name results that `fundusgap run` wrote, with their weights folder: `evaluate` and exports keep none"
        raise InputError(Problem(str(run.folder), "this run has no weights to score with", cure))
    for file in sorted(run.folder.glob(f"{WEIGHTS}/*.safetensors")):
        try:
            safe_open(file, "numpy")
        except SafetensorError:
            raise InputError(Problem(str(file), "it is damaged", "Restore it, or run the study again")) from None


def _as_study(path: Path, name: str, findings: Findings) -> StudyFile:
    """A study file gives the cohort's own column names, values and readings."""
    if path.suffix.lower() != ".toml":
        return StudyFile(cohorts={name: Cohort(classification=[path.name])})
    file, _ = read_study_file(path, None, findings, must_train=False)
    if name not in file.cohorts:
        findings.error(
            str(path), f"it has no cohort {name!r}", f"Give --cohort {one_of(list(file.cohorts) or ['NAME'])}"
        )
    findings.raise_errors()
    return file.model_copy(update={"cohorts": {name: file.cohorts[name]}})


def _same_ids(identified: pd.DataFrame, photographs: list[Photograph], sharing: list[str]) -> Iterator[tuple[str, str]]:
    """New image ids with the run's patient groups: within a source, and in the cohorts said to share patients."""
    groups = defaultdict(set)
    for row in identified.itertuples():
        for scope in (row.source.casefold(), *[None] * (row.cohort in sharing)):
            groups[scope, comparable_id(row.patient)].add(row.patient_group)
    for each in (each for each in photographs if each.patient):
        for scope in (each.source.casefold(), None):
            yield from ((each.id, group) for group in groups.get((scope, comparable_id(each.patient or "")), ()))


def _same_vessels(run: Run, patterns: Mapping[str, Pattern], progress: Progress) -> Iterator[tuple[str, str]]:
    images = run.table("images")
    group_of, new_ids = dict(zip(images["image_id"], images["patient_group"], strict=True)), list(patterns)
    old: dict[str, Pattern] = {}
    starts = range(0, len(images), PICTURES_AT_ONCE)
    with progress.task("Looking for photographs that the run knows", len(starts)) as tick:
        for start in starts:
            rows = run.rows("pictures", image_id=images["image_id"][start : start + PICTURES_AT_ONCE].tolist())
            old.update(in_threads(lambda row: (row["image_id"], vessel_pattern(pixels_of(row["photograph"]))), rows))
            tick()
    everyone, old_ids = [*patterns.values(), *old.values()], list(old)
    for a, b in candidate_pairs(everyone):
        if a < len(new_ids) <= b and likeness(everyone[a], everyone[b]) >= LEAST_LIKENESS:
            yield new_ids[a], group_of[old_ids[b - len(new_ids)]]


def _trained_groups(run: Run) -> dict[str, set[tuple[str, str]]]:
    """By patient group, the tasks and models that were trained or tuned on it.

    A remedy that needs a cohort's photographs has trained on them too.
    """
    cohorts = {(row["task"], row["model"]): set(row["trained_on"]) for row in run.rows("models")}
    for row in run.rows("remedies", needs=["photographs", "labels"]):
        cohorts[CLASSIFICATION, row["model"]].add(row["target_cohort"])
    found: dict[str, set[tuple[str, str]]] = defaultdict(set)
    splits = run.stored_models_splits()
    for row in splits[splits["split"] != TEST].merge(run.table("images")).itertuples():
        found[row.patient_group] |= {key for key, used in cohorts.items() if key[0] == row.task and row.cohort in used}
    for row in run.table("seen_in_training").merge(run.table("images")).itertuples():
        found[row.patient_group].add((row.task, row.model))
    return found


def _warn(external: ExternalCohort, findings: Findings) -> None:
    name, photographs = external.name, external.photographs
    for reason, count in Counter(external.left_out.values()).items():
        findings.warn(f"Left out of classification in {name}: {counted(count, 'photograph')} with {reason}.")
    warn_of_doubtful_ids(photographs, findings)
    if nameless := sum(each.patient is None for each in photographs):
        findings.warn(f"No patient id for {counted(nameless, 'photograph')} of {name}. Each counts as its own patient.")
    if external.copies:
        examples = (" = ".join(copy.name for copy in each.photographs) for each in external.copies)
        findings.warn(
            f"Copies of one photograph in {name}, counted as one patient: {counted(len(external.copies), 'set')}.",
            examples,
        )
