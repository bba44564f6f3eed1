package(default_visibility = ["//visibility:public"])

toolchain_type(name = "toolchain_type")

alias(
    name = "current_py_cc_headers",
    actual = "@felloe_python//headers",
)

alias(
    name = "current_py_cc_libs",
    actual = "@felloe_python//headers:libs",
)
