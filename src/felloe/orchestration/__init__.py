"""Carries out a whole request: plans its recipes and sets, runs their cells, and returns a report."""
