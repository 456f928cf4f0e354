"""`grade`: check a sample's photographs, copy them for the browser, and give each person a list and a link."""

import shlex
import unicodedata
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from pipeline.core.problems import Findings, InputError, Notice, Problem, counted, some_of
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import MAJORITY
from pipeline.steps.grading_pictures import write_grading_pictures
from pipeline.store.grades import HISTORY_COLUMNS, GradedPhotograph, GradeStore, Panel, Role
from pipeline.store.grading_pictures import has_picture
from pipeline.store.samples import GradingSample
from pipeline.study.grading.order import enrol
from pipeline.tables.writing import as_csv

GRADING_LOG = "grading_log.csv"
MOST_READERS = 20
LONGEST_NAME = 60


def prepare_grading(
    sample: GradingSample, readers: Sequence[str], adjudicator: str | None, progress: Progress
) -> GradeStore:
    """With no readers, the people are those of the last time."""
    earlier = GradeStore.find(sample.folder)
    panel = _panel(readers, adjudicator, earlier)
    sample.require_unchanged()
    photographs = [
        GradedPhotograph(drawn.image_id, drawn.patient_group, drawn.digest or "", drawn.batch)
        for drawn in sample.photographs
    ]
    if earlier:
        _require_same_sample(earlier, photographs)
    _copy_photographs(sample, progress)
    store = GradeStore.create(sample.folder)
    enrol(store, photographs, panel)
    progress.warn(_notices(store, panel))
    return store


def write_grading_log(sample: GradingSample, store: GradeStore, progress: Progress) -> None:
    """Every grade with its ratio and note, for a spreadsheet. Nothing reads it back."""
    log = pd.DataFrame(store.history(), columns=HISTORY_COLUMNS).astype({"repeat": bool, "replaced": bool})
    names = {drawn.image_id: (drawn.image, drawn.cohort) for drawn in sample.photographs}
    named = pd.DataFrame([names[image_id] for image_id in log.pop("image_id")], columns=["image", "cohort"])
    try:
        (sample.folder / GRADING_LOG).write_bytes(as_csv(named.join(log), sample.synthetic))
    except OSError as error:
        progress.warn([Notice(f"{GRADING_LOG} cannot be written ({error.strerror}). The grades themselves are saved.")])


def _panel(readers: Sequence[str], adjudicator: str | None, store: GradeStore | None) -> Panel:
    if not readers and store:
        earlier = store.panel()
        readers, adjudicator = earlier.readers, earlier.adjudicator if adjudicator is None else adjudicator
    if not 1 <= len(readers) <= MOST_READERS:
        fix = f"Name from 1 to {MOST_READERS}, as in --reader Ana --reader Ben"
        raise InputError(Problem("--reader", f"it was given {counted(len(readers), 'name')}", fix))
    findings = Findings()
    known = {person.name.casefold(): person for person in store.people()} if store else {}
    names: list[str] = []
    roles = [(name, Role.READER) for name in readers] + (
        [] if adjudicator is None else [(adjudicator, Role.ADJUDICATOR)]
    )
    for typed, role in roles:
        name, flag = unicodedata.normalize("NFC", " ".join(typed.split())), f"--{role}"
        person = known.get(name.casefold())
        if not 0 < len(name) <= LONGEST_NAME or name.casefold() == MAJORITY:
            fix = f"Give a name of up to {LONGEST_NAME} characters, other than {MAJORITY}"
            findings.error(flag, f"{name[:LONGEST_NAME]!r} cannot be a name", fix)
        elif "," in name:
            findings.error(flag, f"{name!r} has a comma", f"Give {flag} once for each person, without commas")
        elif name.casefold() in map(str.casefold, names):
            findings.error(flag, f"{name} is named twice", "Name each person once: the adjudicator is not a reader")
        elif person and person.role != role:
            fix = f"Give --{person.role} {shlex.quote(person.name)}, and name someone else here"
            findings.error(flag, f"{person.name} was named as {person.role} of this sample before", fix)
        names.append(person.name if person else name)
    findings.raise_errors()
    return Panel(tuple(names[: len(readers)]), None if adjudicator is None else names[-1])


def _require_same_sample(store: GradeStore, photographs: Sequence[GradedPhotograph]) -> None:
    drawn = {(photograph.image_id, photograph.digest) for photograph in photographs}
    if foreign := [stored for stored in store.photographs() if (stored.image_id, stored.digest) not in drawn]:
        what = f"it was begun for another sample: this one lacks {counted(len(foreign), 'photograph')} of it"
        raise InputError(Problem(str(store.file), what, "Move it back to the folder of its own sample"))


def _copy_photographs(sample: GradingSample, progress: Progress) -> None:
    """An original is needed only until it has been copied, so the folder can then go to another computer."""
    by_digest = {drawn.digest or drawn.image_id: drawn for drawn in sample.photographs}
    uncopied = [drawn for drawn in by_digest.values() if not has_picture(sample.folder, drawn.digest or "")]
    if missing := sample.model_copy(update={"photographs": uncopied}).missing_photographs():
        what = f"{counted(len(missing), 'photograph')} cannot be found ({some_of(drawn.image for drawn in missing)})"
        command = f"fundusgap sample RUN --patients {sample.n_patients} --out {shlex.quote(str(sample.folder))}"
        fix = f"Say where they are: {command} --photographs FOLDER"
        raise InputError(Problem(str(sample.folder), what, fix))
    try:
        if uncopied:
            write_grading_pictures(sample, uncopied, progress)
    except OSError as error:
        what = f"the photographs cannot be copied into it ({error.strerror})"
        fix = "Check that the disk has room and that you may write to the folder"
        raise InputError(Problem(str(sample.folder), what, fix)) from None


def _notices(store: GradeStore, panel: Panel) -> list[Notice]:
    graded = Counter(shown.reader for shown in store.presentations() if shown.grade)
    notices = [
        Notice(
            f"{name} is not named this time. Their link is closed, no photograph waits for them, "
            f"and what they graded ({counted(count, 'photograph')}) still counts."
        )
        for name, count in graded.items()
        if name not in panel.names
    ]
    if len(panel.readers) > 1 and panel.adjudicator is None:
        notices.append(
            Notice("With no --adjudicator, a photograph without a majority gets no label. You can name one later.")
        )
    return notices
