from django.dispatch import Signal

# Sent inside a redaction's transaction, with `task` and `scrub`, a function from text to redacted
# text. Every app that keeps copies of a task's words scrubs them.
task_redacted = Signal()
