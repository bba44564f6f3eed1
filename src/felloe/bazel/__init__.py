"""All that felloe knows of Bazel."""
