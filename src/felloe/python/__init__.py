"""Packages a project with its own PEP 517 backend."""
