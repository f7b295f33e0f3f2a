#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "tensorsort/tensorsort.hpp"

namespace test {

// Whether `call` throws `status` with a message that holds `text`.
template <class Call>
testing::AssertionResult refuses(ts_status status, std::string_view text, Call call) {
  try {
    call();
  } catch (const tensorsort::Error& error) {
    if (error.status() == status && std::string_view(error.what()).find(text) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "status " << error.status() << ": " << error.what();
  }
  return testing::AssertionFailure() << "the call succeeded";
}

}  // namespace test
