"""Reads a project's requirements, resolves them, and finds the way to each wheel that they lack."""
