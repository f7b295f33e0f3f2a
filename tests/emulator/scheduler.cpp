#include "emulator/scheduler.h"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <deque>
#include <memory>
#include <numeric>
#include <vector>

#include "core/error.h"

namespace ts::emulator {
namespace {

using boost::context::fiber;

constexpr size_t kStackBytes = 64 << 10;
constexpr size_t kMaxClusterThreads = 16 << 10;

// Stacks outlive their fibers: making them costs more than most blocks do.
struct ReusedStack {
  [[nodiscard]] boost::context::stack_context allocate() const {
    static std::vector<std::unique_ptr<char[]>> stacks(kMaxClusterThreads);
    if (!stacks[thread]) stacks[thread].reset(new char[kStackBytes]);
    boost::context::stack_context stack;
    // Staggered, so that the tops of the stacks do not all share a cache set.
    stack.size = kStackBytes - static_cast<size_t>(thread % 16) * 256;
    stack.sp = stacks[thread].get() + stack.size;
    return stack;
  }
  void deallocate(boost::context::stack_context& /*stack*/) const {}
  int thread;
};

enum class Stop { kAtWarpMeeting, kAtBarrier, kAtClusterBarrier, kAtOtherBlock, kExited };

struct Thread {
  fiber self;
  fiber scheduler;
  Stop stop = Stop::kExited;
  std::source_location site;
  u32 value = 0;

  [[nodiscard]] bool stopped_like(const Thread& other) const {
    return stop == other.stop && (stop == Stop::kExited ||
                                  (site.line() == other.site.line() && site.column() == other.site.column()));
  }
  [[nodiscard]] std::string whereabouts() const {
    if (stop == Stop::kExited) return "has left the kernel";
    return concat(stop == Stop::kAtWarpMeeting ? "waits for its warp at " : "waits at a barrier at ",
                  site.file_name(), ":", site.line());
  }
};

class Block {
 public:
  Block(const std::function<void()>& kernel, int rank, int lanes, bool lanes_in_order,
        std::mt19937_64& random)
      : threads_(running.threads), lanes_(lanes), lanes_in_order_(lanes_in_order), random_(random) {
    for (int index = 0; index < running.threads; ++index) {
      Thread& thread = threads_[index];
      thread.self = fiber(std::allocator_arg, ReusedStack{rank * running.threads + index},
                          [&kernel, &thread](fiber&& scheduler) {
                            thread.scheduler = std::move(scheduler);
                            kernel();
                            thread.stop = Stop::kExited;
                            return std::move(thread.scheduler);
                          });
    }
  }

  // Returns a thread, to show whether all wait for the cluster or have left.
  const Thread& run() {
    std::vector<int> warps(threads_.size() / lanes_);
    std::iota(warps.begin(), warps.end(), 0);
    do {
      std::ranges::shuffle(warps, random_);
      for (const int warp : warps) run_to_barrier(warp * lanes_);
      require_agreement(0, static_cast<int>(threads_.size()));
      votes = std::ranges::count_if(threads_, [](const Thread& thread) { return thread.value != 0; });
    } while (threads_[0].stop == Stop::kAtBarrier);
    return threads_[0];
  }

  void wait(Stop stop, u32 value, const std::source_location& site) {
    Thread& thread = threads_[running.thread];
    thread.stop = stop;
    thread.value = value;
    thread.site = site;
    thread.scheduler = std::move(thread.scheduler).resume();
  }

  WarpMeeting meeting{};
  i64 votes = 0;

 private:
  void run_to_barrier(int first) {
    while (true) {
      // An odd step visits every lane once.
      const u64 draw = lanes_in_order_ ? 0 : random_();
      for (u64 i = 0, lane = draw >> 32; i < static_cast<u64>(lanes_); ++i, lane += draw | 1) {
        running.thread = first + static_cast<int>(lane & (lanes_ - 1));
        fiber& self = threads_[running.thread].self;
        self = std::move(self).resume();
        if (const Thread& thread = threads_[running.thread]; thread.stop == Stop::kAtOtherBlock) {
          fail(TS_ERROR_BACKEND, "block ", running.block, " waits for one that has not started, at ",
               thread.site.file_name(), ":", thread.site.line());
        }
      }
      require_agreement(first, lanes_);
      if (threads_[first].stop != Stop::kAtWarpMeeting) return;
      meeting.votes = 0;
      for (int lane = 0; lane < lanes_; ++lane) {
        meeting.values[lane] = threads_[first + lane].value;
        meeting.votes |= u64{meeting.values[lane] != 0} << lane % 64;
      }
    }
  }

  void require_agreement(int first, int count) const {
    for (int other = first + 1; other < first + count; ++other) {
      if (threads_[other].stopped_like(threads_[first])) continue;
      fail(TS_ERROR_BACKEND, "not all threads reach a barrier: in block ", running.block, ", thread ", first,
           " ", threads_[first].whereabouts(), " but thread ", other, " ", threads_[other].whereabouts());
    }
  }

  std::vector<Thread> threads_;
  int lanes_;
  bool lanes_in_order_;
  std::mt19937_64& random_;
};

Block* current_block = nullptr;

struct {
  std::span<char* const> shared;
  bool reached_other_block;  // Since the last cluster barrier.
} cluster;

}  // namespace

const WarpMeeting& meet_warp(u32 value, const std::source_location& site) {
  current_block->wait(Stop::kAtWarpMeeting, value, site);
  return current_block->meeting;
}

int meet_block(bool vote, const std::source_location& site) {
  current_block->wait(Stop::kAtBarrier, vote, site);
  return static_cast<int>(current_block->votes);
}

void meet_cluster(const std::source_location& site) { current_block->wait(Stop::kAtClusterBarrier, 0, site); }

char* shared_memory_of(int block) {
  cluster.reached_other_block |= cluster.shared[block] != running.shared;
  return cluster.shared[block];
}

void wait_for_other_block(const std::source_location& site) {
  current_block->wait(Stop::kAtOtherBlock, 0, site);
}

void run_block(const std::function<void()>& kernel, int lanes, bool lanes_in_order, std::mt19937_64& random) {
  char* const shared[] = {running.shared};
  run_cluster(kernel, shared, lanes, lanes_in_order, random);
}

void run_cluster(const std::function<void()>& kernel, std::span<char* const> shared, int lanes,
                 bool lanes_in_order, std::mt19937_64& random) {
  std::vector<int> ranks(shared.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  std::deque<Block> blocks;
  for (const int rank : ranks) blocks.emplace_back(kernel, rank, lanes, lanes_in_order, random);
  const u32 first_block = running.block;
  for (bool is_start = true, is_end = false; !is_end; is_start = false) {
    cluster = {shared, false};
    std::ranges::shuffle(ranks, random);
    const Thread* earlier = nullptr;
    for (const int rank : ranks) {
      running.block = first_block + rank;
      running.shared = shared[rank];
      current_block = &blocks[rank];
      const Thread& own = current_block->run();
      if (earlier != nullptr && !own.stopped_like(*earlier)) {
        fail(TS_ERROR_BACKEND, "not all blocks of a cluster reach a barrier: block ", running.block, " ",
             own.whereabouts(), " but another ", earlier->whereabouts());
      }
      earlier = &own;
      is_end = own.stop == Stop::kExited;
    }
    if (cluster.reached_other_block && (is_start || is_end)) {
      fail(TS_ERROR_BACKEND, "the cluster of block ", first_block,
           " reaches the shared memory of a block that may not be running");
    }
  }
  running.block = first_block;
  current_block = nullptr;
}

}  // namespace ts::emulator
