"""A run for people without the dashboard: a report, tables, figures, and a bundle to host."""
