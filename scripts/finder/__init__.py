"""How the built-in disc finder was made. docs/finder.md describes it."""
