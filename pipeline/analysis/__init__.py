"""Rows for each photograph in, statistics out. It needs no torch and no photograph, so every workflow shares it."""
