"""What a page, the report and a notebook all say: tables, sentences and pictures."""
