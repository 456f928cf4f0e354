"""A sample for grading: who is drawn, in which order they are graded, and how grades become labels."""
