"""Reads a source without running it, and drafts a recipe for it."""
