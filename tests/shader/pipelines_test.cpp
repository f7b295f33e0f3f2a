// Pipelines are compiled once each, on no more threads than the caller allows.
#include "backend/shader/runtime/pipelines.h"

#include <gtest/gtest.h>

#include <chrono>
#include <thread>

namespace {

// Returns the threads that compiled a plan of four pipelines, each of which it uses twice.
std::set<std::thread::id> compiling_threads(int allowed) {
  ts_plan plan = {.threads = allowed};
  for (std::uint32_t number = 0; number < 8; ++number)
    plan.dispatches.push_back({.specialization = {number % 4, 0}});
  std::map<ts::PipelineKey, std::thread::id> pipelines;
  std::atomic<int> compiled = 0;
  ts::shader::make_missing_pipelines(pipelines, plan, true, [&](const ts_dispatch&) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));  // Leaves work for any helper.
    ++compiled;
    return std::this_thread::get_id();
  });
  EXPECT_EQ(compiled, 4);
  std::set<std::thread::id> threads;
  for (const auto& [key, thread] : pipelines) threads.insert(thread);
  return threads;
}

TEST(Pipelines, KeepToTheAllowedThreads) {
  EXPECT_EQ(compiling_threads(1), std::set{std::this_thread::get_id()});
  EXPECT_LE(compiling_threads(2).size(), 2);
}

}  // namespace
