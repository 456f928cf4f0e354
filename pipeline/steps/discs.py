"""Outline discs, and say of each how far it and its photograph can be relied on."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pipeline.core.arrays import Flags, Pixels, Row
from pipeline.core.problems import counted, some_of
from pipeline.core.threads import in_threads
from pipeline.core.vocabulary import Disc
from pipeline.imaging.discs import enclosing_circle
from pipeline.imaging.gradability import HARDLY_A_DISC, LEAST_CONFIDENCE, Ungradable, why_ungradable
from pipeline.learning.disc_finding import Outline
from pipeline.learning.models import DiscSegmenter
from pipeline.study.photographs import Photograph


@dataclass(frozen=True)
class DiscCheck:
    disc: Disc
    confidence: float | None
    ungradable: Ungradable | None

    @property
    def shows_disc(self) -> bool:
        """False also for an outline that is hardly a disc, on a photograph that is ungradable for another reason."""
        return self.ungradable != Ungradable.NO_DISC and (self.confidence is None or self.confidence >= HARDLY_A_DISC)

    def row(self, image_id: str) -> Row:
        grade = {"gradable": self.ungradable is None, "reason": self.ungradable and self.ungradable.value}
        return {"image_id": image_id, "disc": self.disc.value, "confidence": self.confidence} | grade


def given_disc(pixels: Pixels, mask: Flags) -> DiscCheck:
    return DiscCheck(Disc.GIVEN, None, why_ungradable(pixels, enclosing_circle(mask)))


def checked_outlines(
    segmenter: DiscSegmenter, photographs: Sequence[tuple[Pixels, bool]], careful: bool
) -> list[tuple[Outline | None, DiscCheck]]:
    """Each photograph comes with whether it is a crop already."""

    def checked(found: tuple[tuple[Pixels, bool], Outline | None]) -> tuple[Outline | None, DiscCheck]:
        (pixels, _), outline = found
        if outline is None or (circle := outline.circle()) is None:
            return None, DiscCheck(Disc.NOT_FOUND, None, Ungradable.NO_DISC)
        confidence = 1 if outline.agreement is None else outline.agreement  # A single look cannot be doubted.
        disc = Disc.FOUND if confidence >= LEAST_CONFIDENCE else Disc.DOUBTFUL
        return outline, DiscCheck(disc, outline.agreement, why_ungradable(pixels, circle, confidence))

    return list(in_threads(checked, zip(photographs, segmenter.outline(photographs, careful), strict=True)))


def doubts(members: Iterable[Photograph], checks: Mapping[str, DiscCheck]) -> list[str]:
    """Sentences on doubtful discs and ungradable photographs."""
    checked, notes = [(member, checks[member.id]) for member in members if member.id in checks], []
    if sources := Counter(member.source for member, check in checked if check.disc == Disc.DOUBTFUL):
        notes.append(
            f"The disc is doubtful on {counted(sources.total(), 'photograph')} ({tally(sources)}). They are cropped "
            "to it all the same, and have no attention measures."
        )
    if reasons := Counter(check.ungradable.value for _, check in checked if check.ungradable):
        notes.append(
            f"Judged ungradable: {counted(reasons.total(), 'photograph')} of {len(checked):,} ({tally(reasons, 5)}). "
            "That judgement is model-labelled. They count at their scores, and a second screening analysis refers them."
        )
    return notes


def tally(counts: Counter[str], most: int = 3) -> str:
    return some_of((f"{name} {count:,}" for name, count in counts.most_common()), most)
