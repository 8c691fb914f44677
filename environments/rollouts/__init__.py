"""Transcripts that the `openreward` SDK uploads.

Its events come twice and out of order. So they are kept as they came, and the episode is worked out
again from all of them whenever a new one arrives.
"""
