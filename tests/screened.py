"""A screening test set small enough to count by eye, at a threshold of 0.4."""

import pandas as pd

REFUSED = "ungradable"
# How many patients; each eye's label and score; and whether the manifest calls both gradable.
KINDS = [
    (6, (1, 0.9), (1, 0.8), True),
    (3, (1, 0.2), (0, 0.1), True),
    (2, (1, REFUSED), (0, 0.1), True),
    (1, (1, 0.3), (0, 0.4), True),  # referred for the healthy eye
    (14, (0, 0.1), (0, 0.2), True),
    (4, (0, 0.1), (0, 0.7), True),
    (2, (0, 0.1), (0, 0.1), False),
]
# True positives, false negatives, false positives and true negatives.
COUNTED = {
    ("patient", "referred"): (9, 3, 6, 14),
    ("patient", "left out"): (7, 5, 4, 14),
    ("photograph", "referred"): (14, 4, 9, 37),
    ("photograph", "left out"): (12, 4, 5, 37),
}


def worked_table():
    """Ages rise by 2 from 30, so the 12 patients with glaucoma are under 54."""
    patients = [kind[1:] for kind in KINDS for _ in range(kind[0])]
    return pd.DataFrame(
        {"image": f"{number}{eye}.jpg", "cohort": "clinic", "model": "m", "label": label, "score": score}
        | {"patient": f"p{number}", "eye": eye, "gradable": gradable, "age": 30 + 2 * number}
        for number, (right, left, gradable) in enumerate(patients)
        for eye, (label, score) in zip("RL", (right, left), strict=True)
    )
