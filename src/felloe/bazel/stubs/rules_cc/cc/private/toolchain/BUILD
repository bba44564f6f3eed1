# Bazel 8's built-in rules look for these here.
load(":cc_configure.bzl", "compiler_flag")

package(default_visibility = ["//visibility:public"])

compiler_flag(name = "compiler")

[
    config_setting(
        name = name,
        flag_values = {":compiler": name},
    )
    for name in ["clang", "clang-cl", "gcc"]
]

# felloe's toolchain has none of the features that would run them.
[
    filegroup(
        name = name,
        srcs = ["absent.sh"],
    )
    for name in ["grep-includes", "interface_library_builder", "link_dynamic_library"]
]
