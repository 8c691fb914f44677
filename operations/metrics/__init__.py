"""Prometheus metrics, read from the database when they are asked for.

No process keeps a count of its own, so any web process gives the figures of the whole installation.
"""
