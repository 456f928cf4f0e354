"""`streamlit run dashboard/app.py [-- DIR]`. DIR is one study's results or a folder of them."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    if str(ROOT) not in sys.path:  # A checkout need not be installed.
        sys.path.insert(0, str(ROOT))
    from dashboard.shell import show

    show(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "artifacts")


if __name__ == "__main__":
    main()
