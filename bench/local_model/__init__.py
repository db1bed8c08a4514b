"""Runs `extract` and the judge against a real local model."""
