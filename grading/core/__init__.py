"""From an answer and a rubric to a reward. Nothing here uses Django, a setting or a database."""
