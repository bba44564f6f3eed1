"""Bazel 8 loads this after a WORKSPACE."""

MSVC_ENVVARS = []
