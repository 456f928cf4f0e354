"""The pages on which specialists grade a sample, blind."""
