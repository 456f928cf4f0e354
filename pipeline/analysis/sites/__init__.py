"""Several sites: what each one reports, what of that may leave it, and the meta-analysis of them all."""
