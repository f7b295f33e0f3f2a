#include "backend/cpu/runtime/interruption.h"

#include <utility>

#include "core/error.h"

namespace ts::cpu {
namespace {

// Polls can be microseconds apart, so reading the clock at each would cost measurable time.
constexpr unsigned kPollsPerClockReading = 16;
// A callback may have to wait for a lock, as Python's does for 5 ms.
constexpr std::chrono::milliseconds kTimeBetweenQuestions{100};

}  // namespace

Interruption*& Interruption::current() {
  static thread_local Interruption* interruption = nullptr;
  return interruption;
}

Interruption::Interruption(const ts_context& context, StopPoint allowed)
    : context_(context),
      allowed_(allowed),
      outer_(std::exchange(current(), context.should_stop != nullptr ? this : nullptr)),
      caller_(std::this_thread::get_id()) {
  if (context.should_stop != nullptr)
    next_question_ = std::chrono::steady_clock::now() + kTimeBetweenQuestions;
}

Interruption::~Interruption() { current() = outer_; }

void Interruption::poll(StopPoint point) {
  if (point < allowed_) return;
  if (std::this_thread::get_id() == caller_ && ++polls_ % kPollsPerClockReading == 0) {
    const auto now = std::chrono::steady_clock::now();
    if (now >= next_question_) {
      next_question_ = now + kTimeBetweenQuestions;
      if (context_.should_stop(context_.should_stop_argument) != 0) is_stopped_ = true;
    }
  }
  if (is_stopped_.load(std::memory_order_relaxed)) fail(TS_ERROR_INTERRUPTED, "interrupted");
}

}  // namespace ts::cpu
