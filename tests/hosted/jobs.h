// One call of each operation, ready to be made under any circumstances. What it gives undisturbed is taken as
// right: that is the conformance suite's concern.
#pragma once

#include "conformance/conformance.h"

namespace test {

struct Job {
  std::string name;
  std::vector<Array> arrays;
  std::function<void(const Views&, const ts::Context&)> call;
  // So many of the first arrays are both input and result, in rows of that length.
  std::size_t overwritten = 0;
  std::int64_t row_length = 0;
  std::vector<Array> expected = {};
};

class Hosted : public Conformance {
 protected:
  [[nodiscard]] static bool is_cpu() { return GetParam() == std::string_view("cpu"); }

  // Every operation on such data, with its results.
  std::vector<Job> jobs_on(const KeyType& type, const char* data, std::int64_t rows, std::int64_t length);
  // Those on rows of every size class.
  std::vector<Job> jobs_of_every_size();
};

testing::AssertionResult does(const Job& job, ts::Device device, const ts::Context& context);

}  // namespace test
