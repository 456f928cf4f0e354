"""Which model to choose for one cohort: the Overview of a validation, and the sheet to print."""
