#include "support/draw.h"

#include <algorithm>
#include <bit>

#include "support/array.h"

namespace test {
namespace {

using Row = std::vector<Bits>;

// Stretches of different distributions, so that a sample or a first look misleads.
Row patchwork(const KeyType& type, std::size_t count, Random& random) {
  Row row;
  while (row.size() < count) {
    const std::size_t size = 1 + random() % (count - row.size());
    const Row part = distributions()[random() % distributions().size()].draw(type, size, random);
    row.insert(row.end(), part.begin(), part.end());
  }
  return row;
}

// Keys that differ only in some bits, which set the number of distinct ones and their range.
Row masked(const KeyType& type, std::size_t count, Random& random) {
  const Bits base = random();
  Bits mask = ~Bits{0} >> (63 - random() % type.dtype.bits);
  if (random() % 2 == 0) mask <<= random() % type.dtype.bits;
  if (random() % 2 == 0) mask &= random();
  Row row(count);
  for (Bits& bits : row) bits = (base + (random() & mask)) & type.ones();
  return row;
}

// A stretch over and over, with which an even sample may fall into step.
Row periodic(const KeyType& type, std::size_t count, Random& random) {
  const std::size_t period = Draw(random, 0).size(static_cast<std::int64_t>(count));
  Row row = distributions()[random() % distributions().size()].draw(type, period, random);
  for (std::size_t i = period; i < count; ++i) row.push_back(row[i - period]);
  return row;
}

constexpr Distribution kIrregular[] = {{"patchwork", patchwork}, {"masked", masked}, {"periodic", periodic}};

}  // namespace

// Every threshold of every back end is 1, 3, 5 or 7 times a power of two.
std::int64_t Draw::size(std::int64_t most) {
  constexpr std::int64_t kEighths[] = {8, 8, 8, 10, 12, 14};
  const std::int64_t power = std::int64_t{1} << below(std::bit_width(static_cast<Bits>(most)));
  const std::int64_t edge = power * one_of(kEighths) / 8;
  return std::clamp<std::int64_t>(one_in(4) ? power + below(power) : edge - 1 + below(3), 1, most);
}

std::int64_t Draw::length() {
  const std::int64_t least = one_in(2) ? budget_ / 12 : 0;
  for (;;) {
    if (const std::int64_t drawn = size(budget_); drawn > least) return drawn;
  }
}

ts::Shape Draw::batch(std::int64_t most, std::int64_t rank) {
  ts::Shape shape(below(rank + 1));
  for (std::int64_t& extent : shape) {
    most = std::max<std::int64_t>(most, 1);
    extent = one_in(3) ? most - below(most / 2 + 1) : size(most);
    most /= extent;
  }
  std::ranges::shuffle(shape, random_);
  return shape;
}

Along Draw::rows() {
  const std::int64_t along = length();
  ts::Shape shape = batch(budget_ / along);
  const std::int64_t axis = one_in(2) ? std::ssize(shape) : below(std::ssize(shape) + 1);
  shape.insert(shape.begin() + axis, along);
  if (one_in(8)) return {shape, ts::flatten, count_of(shape)};
  return {shape, static_cast<std::int32_t>(one_in(2) ? axis : axis - std::ssize(shape)), along};
}

Along Draw::tensor() {
  if (one_in(100)) return {{}, one_in(2) ? ts::flatten : -1, 1};
  Along drawn = rows();
  if (one_in(100)) drawn.shape[below(std::ssize(drawn.shape))] = drawn.length = 0;
  return drawn;
}

const KeyType& Draw::type() { return one_in(2) ? one_of(kOnePerWidth) : one_of(kKeyTypes); }

const Distribution& Draw::data() { return one_in(3) ? one_of(kIrregular) : one_of(distributions()); }

}  // namespace test
