"""Tables and paragraphs on the terminal. Users' text is never read as markup."""

from collections.abc import Iterable
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

MOST_ROWS = 40
Printed = tuple[str, list[str], list[list[str]], str]  # a title, headings, rows and a closing line


def print_wrapped(content: str | Table, **options: Any) -> None:
    Console(markup=False, emoji=False, highlight=False).print(content, **options)


def print_tables(tables: Iterable[Printed]) -> None:
    for title, heading, rows, line in tables:
        print_table(title, heading, rows)
        if line:
            print_wrapped(line)


def print_table(title: str, heading: list[str], rows: list[list[str]]) -> None:
    if not rows:
        return
    caption = f"and {len(rows) - MOST_ROWS:,} more rows" if len(rows) > MOST_ROWS else None
    table = Table(*heading, title=title, caption=caption, box=box.SIMPLE_HEAD, title_justify="left")
    for column in table.columns:
        column.overflow = "fold"  # A name that is cut short could pass for another.
    for row in rows[:MOST_ROWS]:
        table.add_row(*row)
    print_wrapped(table)
