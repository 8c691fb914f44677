"""ARE on a token-metered clock."""
