"""Bazel 8 calls this after a WORKSPACE."""

def py_repositories():
    pass
