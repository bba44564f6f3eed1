#include <iostream>
#include <numeric>
#include <vector>

int main() {
  std::vector<int> numbers(100);
  std::iota(numbers.begin(), numbers.end(), 1);
  std::cout << "1 + ... + 100 = " << std::accumulate(numbers.begin(), numbers.end(), 0) << "\n";
}
