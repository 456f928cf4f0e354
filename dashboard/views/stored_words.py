"""A run's sentences are stored with it and never change, so those that could be misread are put right here."""

_PLAINER = {
    "with no place in the sample": "not drawn for the random sample",
    "does not part the labels at home": "does not separate glaucoma from normal in its training cohort",
    "gives the label away on": "predicts glaucoma in",
    "that a segmenter searched": "that came without a mask",
    "What that costs could not be tried": "Its effect was not measured",
    "What cropping costs takes": "Measuring the effect of cropping takes",
}


def reworded(text: str) -> str:
    for stored, plainer in _PLAINER.items():
        text = text.replace(stored, plainer)
    return text
