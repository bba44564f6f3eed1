"""C and C++ compilers, described once for every machine and build system."""
