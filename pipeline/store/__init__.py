"""The results format, its one writer and its one reader: the only DuckDB code."""
