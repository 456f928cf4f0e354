"""What may close a gap. These names are public: docs/remedies.md shows how to write a remedy of your own."""

from pipeline.remedies.interface import Needs, Plan, Remedy, Target
from pipeline.stats.blends import Blend, Outputs

__all__ = ["Blend", "Needs", "Outputs", "Plan", "Remedy", "Target"]
