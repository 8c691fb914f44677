from django.dispatch import Signal

# Sent inside a redaction's transaction, once every place has been scrubbed, with `task` and
# `scrub`. It is for what must follow from that. See tasks_app.redaction.places for the places.
task_redacted = Signal()
