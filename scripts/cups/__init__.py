"""How the built-in cup segmenter was made. docs/cup-segmenter.md describes it."""
