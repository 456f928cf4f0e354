"""Errors, progress, the cache and shared words. It imports nothing else of ours."""
