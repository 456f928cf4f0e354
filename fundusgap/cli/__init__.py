"""The `fundusgap` command."""

import codecs
import io
import sys
import warnings

from fundusgap.cli.commands import BAD_INPUT
from fundusgap.cli.declaring import app
from pipeline.core.problems import InputError, listed


def _in_plain_characters(error: UnicodeError) -> tuple[str, int]:
    """For a pipe in a Windows code page. A question mark in place of a minus would hide a figure's sign."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(str.maketrans("−–×’", "--x'"))
    return text.encode("ascii", "backslashreplace").decode(), error.end


def main() -> None:
    codecs.register_error("plain", _in_plain_characters)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="plain")
    warnings.filterwarnings("ignore", module="pydicom|PIL")  # The check reports what matters in a file.
    try:
        app()
    except InputError as error:
        print(listed(error.problems), file=sys.stderr)
        sys.exit(BAD_INPUT)
