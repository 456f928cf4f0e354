"""A user's table, however it was saved, into columns of text; and tables written out."""
