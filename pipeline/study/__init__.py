"""What a study is: its photographs, patients, splits, folds and samples, and the checks on them."""
