"""A thousand who are screened, in whole numbers and drawn as people."""

import base64
import math
from collections.abc import Mapping, Sequence
from html import escape

from dashboard.views.colours import COLOURS, GREY
from pipeline.core.screening_terms import SCREENED, Outcome

OUTCOME_COLOURS = {
    Outcome.FALSE_NEGATIVE: COLOURS[1],
    Outcome.TRUE_POSITIVE: COLOURS[0],
    Outcome.FALSE_POSITIVE: COLOURS[4],
    Outcome.TRUE_NEGATIVE: f"{GREY}50",  # translucent, for both themes
}
_WIDTH, _HEIGHT = 10, 15  # of one person's place
_PERSON = (
    '<g id="p"><circle cx="5" cy="2.9" r="2.1"/>'
    '<path d="M1.4 10V7.6a2.1 2.1 0 0 1 2.1-2.1h3a2.1 2.1 0 0 1 2.1 2.1V10H7.2v4H2.8v-4z"/></g>'
)


def whole_numbers(shares: Mapping[Outcome, float]) -> dict[Outcome, int]:
    """Rounded so that those with glaucoma, those missed and those referred are each the nearest whole number."""
    found, missed, false = (SCREENED * shares[outcome] for outcome in list(Outcome)[:3])
    ill = round(found + missed)
    counts = {Outcome.FALSE_NEGATIVE: round(missed), Outcome.TRUE_POSITIVE: ill - round(missed)}
    counts[Outcome.FALSE_POSITIVE] = min(max(round(found + false) - counts[Outcome.TRUE_POSITIVE], 0), SCREENED - ill)
    return counts | {Outcome.TRUE_NEGATIVE: SCREENED - sum(counts.values())}


def people(counts: Mapping[Outcome, int], outcomes: Sequence[Outcome], description: str) -> str:
    """A picture in HTML, with a figure for each patient of these outcomes. The fewer they are, the larger each is."""
    patients = [outcome for outcome in outcomes for _ in range(counts[outcome])]
    if not patients:
        return ""
    across = 15 if len(patients) <= 45 else 25 if len(patients) <= 150 else 50  # Rows of these are easy to count.
    groups: dict[Outcome, list[str]] = {outcome: [] for outcome in outcomes}
    for place, outcome in enumerate(patients):
        corner = f'x="{place % across * _WIDTH}" y="{place // across * _HEIGHT}"'
        if outcome == Outcome.FALSE_NEGATIVE:  # White on a tile, so that the missed stand out in grey print too.
            groups[outcome].append(f'<use href="#t" {corner}/><use href="#p" {corner} fill="#fff"/>')
        else:
            groups[outcome].append(f'<use href="#p" {corner}/>')
    body = "".join(
        f'<g fill="{OUTCOME_COLOURS[outcome]}">{"".join(figures)}</g>' for outcome, figures in groups.items()
    )
    tile = f'<rect id="t" x=".3" y=".2" width="{_WIDTH - 0.6}" height="{_HEIGHT - 0.4}" rx="1.5"/>'
    box = f"0 0 {across * _WIDTH} {math.ceil(len(patients) / across) * _HEIGHT}"
    drawing = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{box}"><defs>{_PERSON}{tile}</defs>{body}</svg>'
    # As a picture, since Streamlit removes an inline drawing.
    address = f"data:image/svg+xml;base64,{base64.b64encode(drawing.encode()).decode()}"
    return f'<img class="fg-people" src="{address}" alt="{escape(description)}">'
