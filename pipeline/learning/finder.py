"""The disc finder that ships in the package. docs/finder.md is its model card, and scripts/finder made it."""

from pathlib import Path

from pipeline.learning.models import DiscSegmenter, Runtime

FINDER_FILE = Path(__file__).with_name("finder.safetensors")
FINDER = "the built-in disc finder"


def built_in_finder(runtime: Runtime, file: Path = FINDER_FILE) -> DiscSegmenter:
    """`file` is a run's own copy, where the run is to crop as it did."""
    return DiscSegmenter(FINDER, file, runtime)
