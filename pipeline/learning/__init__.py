"""Networks, training and inference: the only torch code."""
