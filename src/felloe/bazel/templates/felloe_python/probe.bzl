"""rules_python has a toolchain type for headers only from 0.24, and a stand-in may have none."""

def _probe(ctx):
    found = ctx.path(Label("@rules_python//:MODULE.bazel")).dirname.get_child("python", "cc").exists
    ctx.file("BUILD")
    ctx.file("found.bzl", "HAS_TOOLCHAIN_TYPE = %s\n" % found)

probe = repository_rule(implementation = _probe)
