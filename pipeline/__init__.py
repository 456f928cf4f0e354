"""Study files and photographs in, one results folder out."""

__version__ = "0.1.0"
