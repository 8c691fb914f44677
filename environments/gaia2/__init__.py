"""The gaia2 environment: `are_gaia2` behind the app's tasks, releases, sessions and pages."""
