"""Verdicts that people give blind, and how far each judge agrees with them."""
