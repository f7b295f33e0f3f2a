// Seeded inputs: the scoreboard's distributions, and some built against the optimistic paths.
#pragma once

#include <cstddef>
#include <random>
#include <span>
#include <vector>

#include "support/key_types.h"

namespace test {

using Random = std::mt19937_64;

struct Distribution {
  const char* name;
  std::vector<Bits> (*draw)(const KeyType& type, std::size_t count, Random& random);
};

std::span<const Distribution> distributions();
const Distribution& distribution(std::string_view name);

}  // namespace test
