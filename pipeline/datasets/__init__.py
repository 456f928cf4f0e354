"""Importers for public data sets, and the synthetic demo."""
