"""The forms that a user's model comes in: a module for each, listed in `catalogue.py`."""
