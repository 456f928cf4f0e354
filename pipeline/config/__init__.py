"""Study files, settings and profiles."""
