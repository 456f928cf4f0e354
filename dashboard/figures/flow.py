"""The flow diagram: the stages down a stem, with the exclusions and the results branching off it."""

import textwrap

import plotly.graph_objects as go

from dashboard.figures.style import Chart, figure, plain, translucent
from dashboard.views.colours import COLOURS, GREY
from dashboard.views.names import pair_label
from dashboard.views.screening.participants import flow_line
from dashboard.views.screening_data import ScreeningData
from pipeline.analysis.screening.flow import Box, BoxKind, flow_of
from pipeline.core.problems import counted

# Heights are in pixels, and widths in shares of the figure. No two boxes share a row, so that each can be wide.
FONT_SIZE, LINE_HEIGHT, PADDING, GAP = 12, 16, 10, 14
STEM = 0.06
LONGEST_LINE = 29  # Bold letters of a wide font, in a box of a figure that is 80 mm wide.
_SIDES = {BoxKind.STAGE: (0.005, 0.87), BoxKind.EXCLUSION: (0.13, 0.995), BoxKind.RESULT: (0.13, 0.995)}
_FILLS = {
    BoxKind.STAGE: translucent(COLOURS[0], 0.1),
    BoxKind.EXCLUSION: translucent(GREY, 0),
    BoxKind.RESULT: translucent(GREY, 0.14),
}
_STROKE = {"color": GREY, "width": 1.3}


def flow_chart(screening: ScreeningData, model: str, cohort: str) -> Chart:
    boxes = flow_of(screening.observed, screening.screened[model, cohort])
    title = f"Flow diagram: {pair_label(screening.data, model, cohort)}"
    return Chart(f"flow_{model}_on_{cohort}", title, _caption(screening, model, cohort), _diagram(boxes))


def _diagram(boxes: list[Box]) -> go.Figure:
    shapes, annotations, top, stem_top = [], [], 0.0, 0.0
    for box in boxes:
        (left, right), lines = _SIDES[box.kind], _lines(box)
        bottom = top + PADDING + LINE_HEIGHT * len(lines)
        middle = (top + bottom) / 2
        if box.kind != BoxKind.STAGE:
            shapes.append({"type": "line", "x0": STEM, "x1": STEM, "y0": stem_top, "y1": middle, "line": _STROKE})
            annotations.append(_arrow((STEM, middle), (left, middle)))
        elif box.parent:
            annotations.append(_arrow((STEM, stem_top), (STEM, top)))
        corners = {"x0": left, "x1": right, "y0": top, "y1": bottom}
        shapes.append({"type": "rect", **corners, "line": _STROKE, "fillcolor": _FILLS[box.kind]})
        text = {"text": "<br>".join(lines), "showarrow": False, "font": {"size": FONT_SIZE}}
        annotations.append({"x": (left + right) / 2, "y": middle, **text})
        stem_top, top = bottom if box.kind == BoxKind.STAGE else middle, bottom + GAP
    drawn = figure(int(top) + 4).update_layout(shapes=shapes, annotations=annotations, margin={"l": 2, "r": 2})
    drawn.update_xaxes(visible=False, range=[0, 1], fixedrange=True)
    return drawn.update_yaxes(visible=False, range=[top - GAP + 1, -1], fixedrange=True)


def _lines(box: Box) -> list[str]:
    counts = [counted(box.photographs, "photograph")]
    # Among unlabelled photographs, the number with glaucoma is not known.
    if box.labelled == box.photographs:
        counts.append(f"{box.glaucoma:,} of them with glaucoma")
    if box.patients is not None:
        counts.append(counted(box.patients, "patient") + (" lost" if box.kind == BoxKind.EXCLUSION else ""))
    return [*(f"<b>{plain(line)}</b>" for line in textwrap.wrap(box.name, LONGEST_LINE)), *counts]


def _arrow(start: tuple[float, float], end: tuple[float, float]) -> dict[str, object]:
    style = {"arrowhead": 2, "arrowwidth": 1.3, "arrowcolor": GREY, "axref": "x", "ayref": "y", "text": ""}
    return {"ax": start[0], "ay": start[1], "x": end[0], "y": end[1], **style}


def _caption(screening: ScreeningData, model: str, cohort: str) -> str:
    line = flow_line(screening.data)
    if phases := screening.data.phases.get(cohort):
        line += " These counts are not weighted."
        if screening.data.sampling.lists_only_the_drawn(cohort):
            line += (
                f" The data do not list phase one, which their probabilities put at about {phases.patients:,} patients."
            )
    if screening.screened[model, cohort].ungradable.any():
        line += " Ungradable photographs are referred in the primary analysis, and left out in the second."
    if threshold := screening.data.threshold_in_use(model):
        line += f" The threshold is {threshold}."
    return line
