// Sorting std::vectors: as one row, and as a matrix in place.
#include <iostream>
#include <tensorsort/tensorsort.hpp>

namespace ts = tensorsort;

int main() try {
  const std::vector<float> scores = {0.1F, 0.9F, 0.4F, 0.9F};
  std::cout << "best first:";
  for (const auto index : ts::argsort(scores, {.descending = true})) std::cout << ' ' << index;

  std::vector<int> cells = {3, 1, 2, 6, 5, 4};
  const ts::MutableView matrix(cells, {2, 3});
  ts::sort(matrix, matrix, {.axis = 1});
  std::cout << "\nrows:";
  for (const int cell : cells) std::cout << ' ' << cell;
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
