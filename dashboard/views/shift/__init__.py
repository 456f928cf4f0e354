"""What the Shift page and its part of the report say."""
