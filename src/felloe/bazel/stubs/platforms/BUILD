# felloe adds the packages cpu, host and os from the copy that Bazel carries.
