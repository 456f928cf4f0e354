"""Photographs and models in, rows for each photograph out."""
