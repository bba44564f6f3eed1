"""Mach-O files, and macOS."""
