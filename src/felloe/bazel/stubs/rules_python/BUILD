# A package, so that its .bzl files can be loaded.
