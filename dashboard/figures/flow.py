"""The flow diagram: each stage down the left, and what leaves it on the right."""

import plotly.graph_objects as go

from dashboard.figures.style import Chart, figure, plain
from dashboard.views.colours import GREY
from dashboard.views.names import pair_label
from dashboard.views.screening.participants import flow_line
from dashboard.views.screening_data import ScreeningData
from pipeline.analysis.screening.flow import GRADED, Box, flow_of
from pipeline.core.problems import counted

# Heights are in pixels, and widths in shares of the figure.
BOX, GAP = 54, 16
LEFT, RIGHT = (0.005, 0.46), (0.54, 0.995)
STEM = sum(LEFT) / 2


def flow_chart(screening: ScreeningData, model: str, cohort: str) -> Chart:
    screened = screening.screened[model, cohort]
    boxes = flow_of(screening.observed, screened)
    drawn, top, stem_from = figure(0), 0.0, None
    for box in (box for box in boxes if box.parent != GRADED):
        if box.goes_on:
            if stem_from is not None:
                _arrow(drawn, (STEM, stem_from), (STEM, top))
            _draw(drawn, box, LEFT, top)
            stem_from, top = top + BOX, top + BOX + GAP
        else:
            _arrow(drawn, (STEM, top + BOX / 2 - GAP / 2), (RIGHT[0], top + BOX / 2 - GAP / 2))
            _draw(drawn, box, RIGHT, top - GAP / 2)
            top += BOX + GAP / 2
    for box, side in zip((box for box in boxes if box.parent == GRADED), (LEFT, RIGHT), strict=False):
        drawn.add_shape(
            type="path", path=f"M{STEM},{top - GAP}V{top}H{sum(side) / 2}", line={"color": GREY, "width": 1.5}
        )
        _arrow(drawn, (sum(side) / 2, top), (sum(side) / 2, top + GAP))
        _draw(drawn, box, side, top + GAP)
    height = top + GAP + BOX + 2 if screened.threshold is not None else top
    drawn.update_xaxes(visible=False, range=[0, 1], fixedrange=True)
    drawn.update_yaxes(visible=False, range=[height, -2], fixedrange=True)
    drawn.update_layout(height=int(height) + 20)
    line = flow_line(screening.data)
    if phases := screening.data.phases.get(cohort):
        line += " These counts are not weighted."
        if screening.data.sampling.lists_only_the_drawn(cohort):
            line += (
                f" The data do not list phase one, which their probabilities put at about {phases.patients:,} patients."
            )
    if screened.ungradable.any():
        line += " Ungradable photographs are referred in the primary analysis, and left out in the second."
    if threshold := screening.data.threshold_in_use(model):
        line += f" The threshold is {threshold}."
    return Chart(f"flow_{model}_on_{cohort}", f"Flow diagram: {pair_label(screening.data, model, cohort)}", line, drawn)


def _draw(drawn: go.Figure, box: Box, side: tuple[float, float], top: float) -> None:
    fill = "rgba(0,114,178,0.08)" if box.goes_on else "rgba(0,0,0,0)"
    outline = {"color": GREY, "width": 1.2}
    drawn.add_shape(type="rect", x0=side[0], x1=side[1], y0=top, y1=top + BOX, line=outline, fillcolor=fill)
    counts = counted(box.photographs, "photograph")
    if box.labelled == box.photographs:  # Among unlabelled photographs, the number with glaucoma is not known.
        counts += f", {box.glaucoma:,} with glaucoma"
    text = f"<b>{plain(box.name)}</b><br>{counts}<br>from {counted(box.patients, 'patient')}"
    drawn.add_annotation(x=sum(side) / 2, y=top + BOX / 2, text=text, showarrow=False, font={"size": 11})


def _arrow(drawn: go.Figure, start: tuple[float, float], end: tuple[float, float]) -> None:
    style = {"arrowhead": 2, "arrowwidth": 1.5, "arrowcolor": GREY, "axref": "x", "ayref": "y", "text": ""}
    drawn.add_annotation(ax=start[0], ay=start[1], x=end[0], y=end[1], **style)
