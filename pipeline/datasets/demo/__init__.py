"""A synthetic study, drawn from a seed."""
