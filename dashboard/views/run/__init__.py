"""What the Run page and its part of the report say."""
