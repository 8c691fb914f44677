"""`adr doctor`: each part that an installation depends on is tried, not just looked up."""
