// From GCC 13 on, <iostream> refers to this symbol to demand a libstdc++ that sets up std::cout by itself.
// Setting it up here, as older compilers did, lets the binary load with the older libstdc++ of manylinux2014.
#include <ios>

namespace std {
__attribute__((visibility("hidden"))) void ios_base_library_init() {}
}  // namespace std

static std::ios_base::Init streams __attribute__((init_priority(101)));
