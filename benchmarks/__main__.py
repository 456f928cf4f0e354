"""`make bench [BENCH="name ..."] [STUDY=study.toml]`. Each benchmark prints its tables and saves them as JSON."""

import argparse
import importlib
import json
from pathlib import Path

NAMES = (
    "speed",
    "fast",
    "discs",
    "cups",
    "validate",
    "validate_scale",
    "scale",
    "score",
    "evaluate",
    "archive",
    "dicom",
    "dashboard",
    "grading",
    "coverage",
    "screening",
    "targets",
    "weighting",
    "follow_up",
    "sites",
    "folds",
    "case_mix",
    "drawn_cups",
    "remedies",
    "remedy_choice",
    "trained_remedies",
    "check",
)
DEFAULT = ("speed",)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", help=f"Any of {', '.join(NAMES)}. Default: {' and '.join(DEFAULT)}.")
    parser.add_argument(
        "--study",
        type=Path,
        help="For check, cups, discs, fast, both remedies and validate; for dashboard and score once it has run.",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}")
    for name in arguments.names or DEFAULT:
        tables = importlib.import_module(f"benchmarks.{name}").measure(arguments.study)
        for title, rows in tables.items():
            lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
            print(f"\n{title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)
        Path("artifacts").mkdir(exist_ok=True)
        Path(f"artifacts/bench-{name}.json").write_text(json.dumps(tables, indent=2), encoding="utf-8")


if __name__ == "__main__":
    main()
