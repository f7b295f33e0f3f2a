// Makes a plan's pipelines on several threads. A driver may take up to a second for each.
#pragma once

#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "backend/shader_backend.h"

namespace ts::shader {

// Adds `make(dispatch)` for each pipeline that is not in the map yet. If one throws, those already made stay.
template <class Pipeline, class Make>
void make_missing_pipelines(std::map<PipelineKey, Pipeline>& pipelines, const ts_plan& plan,
                            bool may_use_threads, const Make& make) {
  std::set<PipelineKey> keys;
  std::vector<const ts_dispatch*> missing;
  for (const ts_dispatch& dispatch : plan.dispatches) {
    const PipelineKey key = pipeline_key(dispatch);
    if (!pipelines.contains(key) && keys.insert(key).second) missing.push_back(&dispatch);
  }
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  const auto work = [&] {
    for (size_t index = next++; index < missing.size(); index = next++) {
      Pipeline pipeline = make(*missing[index]);
      const std::lock_guard lock(mutex);
      pipelines.emplace(pipeline_key(*missing[index]), std::move(pipeline));
    }
  };
  const size_t threads = may_use_threads ? plan.threads : 1;
  std::vector<std::future<void>> helpers;
  // With the default policy, a helper for which no thread can be started runs later on this one.
  while (helpers.size() + 1 < lesser(threads, missing.size())) helpers.push_back(std::async(work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace ts::shader
