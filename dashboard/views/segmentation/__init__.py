"""What the Segmentation page and its part of the report say."""
