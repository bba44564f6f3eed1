"""Up to Bazel 7 the Python rules are built in. From 8 on these only collect files, and nothing can be run."""

def _rule(kind, name, **attributes):
    if hasattr(native, kind):
        getattr(native, kind)(name = name, **attributes)
    else:
        kept = {key: attributes[key] for key in ["srcs", "data", "testonly", "visibility"] if key in attributes}
        native.filegroup(name = name, **kept)

def py_binary(**attributes):
    _rule("py_binary", **attributes)

def py_library(**attributes):
    _rule("py_library", **attributes)

def py_test(**attributes):
    _rule("py_test", **attributes)
