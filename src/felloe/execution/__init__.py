"""Starts programs, and confines those that run a package's code."""
