"""A thousand who are screened, in whole numbers and drawn as people."""

import base64
import math
from collections.abc import Mapping, Sequence
from html import escape
from itertools import groupby

from dashboard.views.colours import COLOURS, GREY
from pipeline.core.screening_terms import SCREENED, Outcome

OUTCOME_COLOURS = {
    Outcome.FALSE_NEGATIVE: COLOURS[1],
    Outcome.TRUE_POSITIVE: COLOURS[0],
    Outcome.FALSE_POSITIVE: COLOURS[4],
    Outcome.TRUE_NEGATIVE: f"{GREY}50",  # translucent, for both themes
}
_WIDTH, _HEIGHT = 10, 15  # of one person's place
# Paths from the corner of that place. The missed are cut out of a tile, so that they stand out in grey print too.
_PERSON = (
    "m2.9 2.9a2.1 2.1 0 1 0 4.2 0a2.1 2.1 0 1 0-4.2 0zm-1.5 7.1v-2.4q0-2.1 2.1-2.1h3q2.1 0 2.1 2.1v2.4h-1.4v4h-4.4v-4z"
)
_TILE = "m.3 .2h9.4v14.6h-9.4zm-.3-.2"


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
    # Each run of like figures in a row is one shape. A browser takes a second to draw them one by one.
    shapes, runs, place = {}, [], 0
    for (row, outcome), alike in groupby(range(len(patients)), lambda number: (number // across, patients[number])):
        length, is_missed = len(list(alike)), outcome == Outcome.FALSE_NEGATIVE
        name, figure = f"{'missed' if is_missed else 'people'}{length}", _TILE + _PERSON if is_missed else _PERSON
        path = "".join(f"M{step * _WIDTH} 0{figure}" for step in range(length))
        shapes[name] = f'<path id="{name}" fill-rule="evenodd" d="{path}"/>'
        corner = f'x="{place % across * _WIDTH}" y="{row * _HEIGHT}"'
        runs.append(f'<use href="#{name}" {corner} fill="{OUTCOME_COLOURS[outcome]}"/>')
        place += length
    box = f"0 0 {across * _WIDTH} {math.ceil(len(patients) / across) * _HEIGHT}"
    content = f"<defs>{''.join(shapes.values())}</defs>{''.join(runs)}"
    drawing = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{box}">{content}</svg>'
    # As a picture, since Streamlit removes an inline drawing.
    address = f"data:image/svg+xml;base64,{base64.b64encode(drawing.encode()).decode()}"
    return f'<img class="fg-people" src="{address}" alt="{escape(description)}">'
