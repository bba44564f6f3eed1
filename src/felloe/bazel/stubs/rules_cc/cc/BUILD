# Bazel 8's built-in rules look for these here.
package(default_visibility = ["//visibility:public"])

cc_toolchain_alias(name = "current_cc_toolchain")

cc_libc_top_alias(name = "current_libc_top")
