"""Simulations and timings. Run one with `make bench BENCH=name`."""
