// The process's worker threads, which all calls share.
//
// OpenMP's runtimes end the process when they cannot start a thread or allocate, and hang in a forked child.
// A library inside someone else's program can afford neither.
#pragma once

#include <functional>

namespace ts::cpu {

// Runs `work` on this thread and on up to `helpers` idle workers, and returns when all have finished it.
// Workers that have not started by the time this thread is done never do. The pool grows to `most_workers`,
// if the system allows. `work` must not throw.
void share_work(int helpers, int most_workers, const std::function<void()>& work) noexcept;

}  // namespace ts::cpu
