# The aspect and the rules are in .bzl files, and the targets in packages that load only when they are used.
