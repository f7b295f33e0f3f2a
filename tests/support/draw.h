// The ingredients of one random case, aimed at the places where a back end changes its method.
#pragma once

#include "support/distributions.h"

namespace test {

// A shape, and the axis to work along as a caller may spell it.
struct Along {
  ts::Shape shape;
  std::int32_t axis;
  std::int64_t length;
};

class Draw {
 public:
  // No tensor gets many more than `budget` elements.
  Draw(Random& random, std::int64_t budget) : random_(random), budget_(budget) {}

  [[nodiscard]] std::int64_t budget() const { return budget_; }
  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(random_() % bound); }
  bool one_in(std::int64_t cases) { return below(cases) == 0; }
  template <class Choices>
  const auto& one_of(const Choices& choices) {
    return choices[below(std::ssize(choices))];
  }

  // From 1 to `most`, and mostly beside a threshold.
  std::int64_t size(std::int64_t most);
  // Half of these use up much of the budget.
  std::int64_t length();
  // Up to `rank` axes, with up to `most` elements.
  ts::Shape batch(std::int64_t most, std::int64_t rank = 3);
  Along rows();
  // The same, though now and then empty or without axes.
  Along tensor();
  const KeyType& type();
  const Distribution& data();

 private:
  Random& random_;
  std::int64_t budget_;
};

}  // namespace test
