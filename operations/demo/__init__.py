"""Sample data about the Orlath Isles, which do not exist."""
