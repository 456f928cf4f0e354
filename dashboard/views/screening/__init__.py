"""What the Screening page and its part of the report say."""
