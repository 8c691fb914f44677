from django.dispatch import Signal

# Sent with `cutoffs`, a date for each pinned task, before a release is stored. It is sent outside
# any transaction, since a receiver may ask the web archive. One that raises stops the release.
cutoffs_pinned = Signal()
