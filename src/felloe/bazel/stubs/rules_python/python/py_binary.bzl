load(":defs.bzl", _py_binary = "py_binary")

py_binary = _py_binary
