#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

std::uint32_t count_letters(const char* word) {
  const std::vector<std::string> words = {word};
  if (words[0].empty()) throw std::invalid_argument("no word");
  return words[0].size();
}
