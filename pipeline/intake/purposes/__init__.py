"""What each command reads, and how it assigns photographs to splits."""
