cc_binary(
    name = "hello",
    srcs = ["hello.cc"],
)
