"""One module per step of a run; `run` and `evaluate` put them in order."""
