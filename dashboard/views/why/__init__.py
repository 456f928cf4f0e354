"""What the Why page and its part of the report say."""
