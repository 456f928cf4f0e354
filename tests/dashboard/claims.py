"""Holds a text's numbers to claims.sql, which knows nothing of the dashboard's code."""

import re
from contextlib import closing
from pathlib import Path

import duckdb

from pipeline.analysis.stored import opened_for_viewing
from pipeline.store.filling import create_tables
from pipeline.store.reader import Run

_BLOCKS = Path(__file__).with_suffix(".sql").read_text("utf-8").split("\n\n")
_NUMBER = r"(?:= |< |[<>])?[−+]?\d(?:[\d,]*\d)?(?:\.\d+)?%?|–"
_PARTS = {"#": rf"(?<![\w.,])({_NUMBER})", "@": r"(?<![\w+])([\w+@:.-]*\w)", "~": r"[^#]*?", "[": "(?:", "]": ")?"}
_PLURALS = re.compile(r"\b(photograph|patient|cohort|warning|set|subgroup|comparison|row|fold|draw)s\b")
_NAMED = {
    "_model": r"trained on ([\w+@]+)|[Tt]he (?!same|built-in)([\w+@]+) (?:classifier|segmenter)|: ([\w+@]+), tested on",
    "_cohort": r"\bOn (\w+),|(?:[Tt]ested on|readers on|being fitted to|like those of) (\w+)|set of (\w+) has too",
}
_UNCLAIMED = re.compile(r"(?<![\w.-])\d[\d,.]*(?![\w-])")


def _pattern(phrase):
    pattern = "".join(_PARTS.get(letter, re.escape(letter)) for letter in phrase)
    return re.compile(_PLURALS.sub(r"\1s?", pattern), re.IGNORECASE)


def _equal(shown, stored):
    """To the digits shown."""
    if shown is None:
        return True
    if stored is None or shown == "–":
        return stored is None and shown == "–"
    if not re.fullmatch(_NUMBER, shown):
        return shown.lower() == str(stored).lower()
    digits = re.sub(r"[^\d.-]", "", shown.replace("−", "-"))
    try:
        excess = float(stored) * (100 if shown.endswith("%") else 1) - float(digits)
    except ValueError:
        return False
    if shown[0] in "<>":
        return (excess < 0) == (shown[0] == "<")
    return abs(excess) <= 0.5 * 10 ** -len(digits.partition(".")[2]) + 1e-9


class Claims:
    def __init__(self, database):
        self.checked, self._claims = 0, []
        with closing(duckdb.connect()) as connection, closing(Run(database.parent)) as stored_run:
            run = opened_for_viewing(stored_run)
            create_tables(connection)  # An earlier run lacks some of their columns, or all of one.
            for table in run.attach_to(connection):
                connection.execute(f"INSERT INTO {table} BY NAME FROM {run.source(table)}")
            for block in _BLOCKS:
                query, rows, names = re.sub(r"(?m)^--.*", "", block).strip(), None, []
                if query:
                    rows = connection.execute(query).fetchall()
                    names = [name for name, *_ in connection.description if name in _NAMED]
                self._claims += [(_pattern(phrase), names, rows) for phrase in re.findall(r"(?m)^--: (.*)", block)]
            stored = "SELECT message FROM warnings UNION SELECT examples FROM warnings UNION SELECT finding FROM causes"
            stored += " UNION SELECT attribute || ': ' || level FROM levels UNION SELECT finding[2:] FROM label_needs"
            self._stored = sorted((text for (text,) in connection.execute(stored).fetchall() if text), key=len)
            self._known = {
                "_model": {name for (name,) in connection.execute("SELECT model FROM models").fetchall()},
                "_cohort": {name for (name,) in connection.execute("SELECT cohort FROM cohorts").fetchall()},
            }

    def faults(self, passages):
        """Each number that is not the stored one, or that no claim covers."""
        named = {}
        for passage in passages:
            rest = passage
            for text in reversed(self._stored):  # These are the tables' own words.
                rest = rest.replace(text, "_" * len(text))
            for pattern, names, rows in self._claims:
                for found in (found for found in pattern.finditer(rest) if rows is None or any(found.groups())):
                    here = named | self._named(passage[: found.end()] + passage[found.end() :].partition(". ")[0])
                    if rows is not None and not any(
                        _fits(found, [here.get(name) for name in names], row) for row in rows
                    ):
                        yield f"wrong: {found[0]} ({here})"
                    self.checked += sum(bool(re.fullmatch(_NUMBER, each or "")) for each in found.groups())
                    rest = rest[: found.start()] + re.sub(r"\d", "_", found[0]) + rest[found.end() :]
            yield from (
                f"unclaimed: {passage[max(0, each.start() - 50) : each.end() + 40]}"
                for each in _UNCLAIMED.finditer(rest)
            )
            named |= self._named(passage)

    def _named(self, text):
        found = ((kind, "".join(name)) for kind, pattern in _NAMED.items() for name in re.findall(pattern, text))
        return {kind: name for kind, name in found if name in self._known[kind]}


def _fits(found, named, row):
    return list(row[: len(named)]) == named and all(
        _equal(shown, stored) for shown, stored in zip(found.groups(), row[len(named) :], strict=True)
    )
