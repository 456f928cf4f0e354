"""What the Case page and its part of the report say."""
