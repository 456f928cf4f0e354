"""What the Sites page and its part of the report say."""
