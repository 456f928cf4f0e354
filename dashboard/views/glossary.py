"""What each term means, for a reader who knows the eye and not the statistics. Pages show it on hover."""

import re

# By the pattern that finds the term in a text. Where two start at one place, the first listed wins.
TERMS = {
    "AUROC": (
        "Area under the ROC curve: the chance that a glaucoma photograph scores higher than a normal one. "
        "1 is perfect, and 0.5 is guessing."
    ),
    "ROC curves?": "Sensitivity against the share of normal photographs that are flagged, at every threshold.",
    "IoU": "Intersection over union: the area inside both outlines, over the area inside either. 1 is a perfect match.",
    "Dice": "Twice the area inside both outlines, over the sum of their areas. 1 is a perfect match.",
    "boundary distance": "How far the predicted outline lies from the true one, in disc radii. Lower is better.",
    "sensitivity": (
        "The share of those with glaucoma that is called glaucoma. For an outline: the share of the true disc in it."
    ),
    "specificity": "The share of those without glaucoma that is called normal.",
    "balanced accuracy": "The mean of sensitivity and specificity. 1 is perfect, and 0.5 is guessing.",
    "average precision": "The area under the precision-recall curve. It depends on how common glaucoma is.",
    "precision": (
        "The share of those called glaucoma that has it. For an outline: the share of it that lies on the true disc."
    ),
    "F1": "The harmonic mean of sensitivity and precision.",
    "Brier score": "The mean squared difference between the score and the label. Lower is better.",
    "calibration slope": "Ideally 1. Below 1, the scores are too extreme; above 1, too cautious.",
    "calibration intercept": "Ideally 0. Below 0, the scores overstate the risk; above 0, they understate it.",
    "calibration": "Whether a score of 0.8 means that 8 of 10 such photographs have glaucoma.",
    "PPV": "Positive predictive value: the share of those referred who have glaucoma.",
    "NPV": "Negative predictive value: the share of those not referred who do not have glaucoma.",
    "net benefit": "Cases found, less needless referrals at the weight that a threshold probability gives them.",
    "non-inferiority": "Being no worse than a comparator by more than a given margin.",
    "prevalence": "The share of patients who have glaucoma.",
    "95% intervals?": (
        "The 95% confidence interval: the values that these data do not rule out. Patients are counted, not "
        "photographs, since one person’s eyes are alike."
    ),
    "prediction intervals?": "Where the true value at a new site is likely to lie, given how these sites differ.",
    "heterogeneity": "How much the true value differs from site to site.",
    "I²": "The share of the variation between the sites’ estimates that is more than chance.",
    "Holm(?:-adjusted)?": "A p-value that allows for the number of tests made. Below 0.05 counts as shown.",
    "validation threshold": "A threshold that was chosen on validation photographs, and then not changed for the test.",
    "threshold": "The score from which a photograph is called glaucoma.",
    "gaps?": "A model’s result on a cohort that it was trained on, minus its result on another.",
    "cohorts?": "A set of photographs that is analysed as one, such as a public data set or one hospital’s archive.",
    "pooled": "Trained on the training photographs of all cohorts together.",
    "classifiers?": "A model that gives each photograph a glaucoma score.",
    "segmenters?": "A model that outlines the optic disc.",
    "readers?": "A physician or other grader who judged the same photographs.",
    "validation (?:set|photographs)": "Photographs kept out of training to choose settings on. They are not the test.",
    "test (?:set|photographs)": "Photographs on which no model was trained and no setting was chosen.",
    "ungradables?": "Too poor to judge, according to your table or the model. The disc finder’s view is kept apart.",
    "model-labelled": "Made by a model, and checked by no person.",
    "case mix": "How advanced the glaucoma in a cohort is. Here: how much larger its cups are than the normal ones.",
    "shortcut": "A feature that goes with the label in the training photographs, but is no sign of glaucoma.",
    "crops?": "The square around the optic disc that is cut from a photograph for the classifier.",
    "Grad-CAM|class activation": "A map of which parts of a photograph contributed most to the model’s call.",
    "occlusion": "A map of how far the score moves when each part of a photograph is covered in turn.",
    "t-SNE": "A map that puts photographs near each other if a network describes them alike. Its axes mean nothing.",
    "Wasserstein": "The mean distance that one group’s photographs must be moved to lie on the other group’s.",
    "features": "The numbers by which a neural network describes a photograph.",
    "kappa": "Agreement beyond chance: 0 is chance, and 1 is perfect.",
    "remed(?:y|ies)": "A change to a model, or to its training, that is meant to close its gap.",
    "seeds?": "The number that fixes every random choice. Training again with another shows how much is chance.",
}
MEANINGS = list(TERMS.values())
# A match's `lastindex`, less one, is its place in MEANINGS. A name such as pooled+balance is no term.
TERM = re.compile(rf"(?<![\w+@/-])(?:{'|'.join(f'({term})' for term in TERMS)})(?![\w+@/-])", re.IGNORECASE)
