"""Study files, manifests, readings and predictions: read, checked and split."""
