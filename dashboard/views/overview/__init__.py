"""What the Overview page and its part of the report say."""
