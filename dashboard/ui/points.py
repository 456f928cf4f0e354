"""A click on a point of a chart with a lasso, of which Streamlit reports none, opens that photograph's case."""

import json

import streamlit as st

from dashboard.ui.address import ON_EVERY_PAGE

# Streamlit draws a chart anew at will, so the handler is added when a pointer comes to it.
_SCRIPT = """<script>
window.fgCases ??= document.addEventListener("pointerover", ({target}) => {
  const plot = target.closest?.(".st-key-cases .js-plotly-plot");
  if (!plot?.on) return;
  plot.removeAllListeners("plotly_click");
  plot.on("plotly_click", ({points}) => {
    const carried = [...new URLSearchParams(location.search)].filter(([name]) => CARRIED.includes(name));
    location.assign("./case?" + new URLSearchParams([...carried, ["image", points[0].customdata[0]]]));
  });
}) ?? true;
</script>""".replace("CARRIED", json.dumps(ON_EVERY_PAGE))


def opening_cases() -> st.delta_generator.DeltaGenerator:
    """A container for a chart whose points carry their image id first in `customdata`."""
    container = st.container(key="cases", gap=None)
    container.html(_SCRIPT, unsafe_allow_javascript=True)
    return container
