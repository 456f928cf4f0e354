"""What the Classification page and its part of the report say."""
