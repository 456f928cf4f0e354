"""What a study's design forbids, and what a reader of its results should know."""
