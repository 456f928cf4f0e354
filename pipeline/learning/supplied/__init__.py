"""Models that the user already has, each as a `Predictor`."""
