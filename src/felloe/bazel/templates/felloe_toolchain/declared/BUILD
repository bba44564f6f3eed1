# For a Bazel without C++ rules of its own. It then loads rules_cc only if the build compiles something.
load("//:declare.bzl", "declare_toolchains")

package(default_visibility = ["//visibility:public"])

declare_toolchains()
