"""Arrays in, numbers out. The patient is the unit of every interval; docs/methods.md has the formulas."""
