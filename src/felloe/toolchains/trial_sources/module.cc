// Stands for an extension module. Like one, it names a function that only its loader could supply.
#include <cstdint>
#include <exception>

std::uint32_t count_letters(const char* word);
#ifdef _WIN32  // A DLL can leave no symbol undefined.
static int supplied_by_the_loader() { return 6; }
#else
extern "C" int supplied_by_the_loader();
#endif

extern "C" int PyInit_module(const char* word) {
  if (!word) return supplied_by_the_loader();
  try {
    return count_letters("");
  } catch (const std::exception&) {
    return count_letters(word);
  }
}
