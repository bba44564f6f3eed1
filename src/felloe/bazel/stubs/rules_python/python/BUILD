package(default_visibility = ["//visibility:public"])

toolchain_type(name = "unused")

# Bazel 8 registers this for a WORKSPACE.
toolchain(
    name = "autodetecting_toolchain",
    toolchain = ":unused",
    toolchain_type = ":unused",
)
