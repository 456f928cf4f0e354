"""How the columns of a user's table are named and read."""
