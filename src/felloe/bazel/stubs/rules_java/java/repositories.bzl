"""Bazel 8 calls this after a WORKSPACE."""

def rules_java_toolchains():
    pass
