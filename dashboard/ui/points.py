"""A click on a point of a chart with a lasso, of which Streamlit reports none, opens that photograph's case."""

import streamlit as st

# Streamlit draws a chart anew at will, so the handler is added when a pointer comes to it.
_SCRIPT = """<script>
window.fgCases ??= document.addEventListener("pointerover", ({target}) => {
  const plot = target.closest?.(".st-key-cases .js-plotly-plot");
  if (!plot?.on) return;
  plot.removeAllListeners("plotly_click");
  plot.on("plotly_click", ({points}) => {
    const here = new URLSearchParams(location.search);
    const wanted = {study: here.get("study"), run: here.get("run"), image: points[0].customdata[0]};
    location.assign("./case?" + new URLSearchParams(wanted));
  });
}) ?? true;
</script>"""


def opening_cases() -> st.delta_generator.DeltaGenerator:
    """A container for a chart whose points carry their image id first in `customdata`."""
    container = st.container(key="cases", gap=None)
    container.html(_SCRIPT, unsafe_allow_javascript=True)
    return container
