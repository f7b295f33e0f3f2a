// Combine. The rules that pass over whole inputs get loops for their types, which the compiler vectorises.
#include "backend/cpu/primitives.h"

namespace ts::cpu {
namespace {

struct Run {
  Offsets start;
  Offsets step;
  i64 count;
};

// A null `second` stands for the job's marker.
template <class First, class Second, class Out, class Make>
void for_each_element(const Combine& job, const Run& run, Make make) {
  const auto marker = static_cast<Second>(job.marker);
  const First* const first = static_cast<const First*>(job.first) + run.start.of[Combine::kFirst];
  const Second* const second = job.second != nullptr
                                   ? static_cast<const Second*>(job.second) + run.start.of[Combine::kSecond]
                                   : &marker;
  Out* const out = static_cast<Out*>(job.out) + run.start.of[Combine::kOut];
  const auto loop = [=, count = run.count](auto first_step, auto second_step, auto out_step) {
    for (i64 i = 0; i < count; ++i)
      out[i * out_step] = static_cast<Out>(make(first[i * first_step], second[i * second_step]));
  };
  const auto [first_step, second_step, out_step] = run.step.of;
  constexpr std::integral_constant<i64, 1> kOne;
  if (first_step != 1 || out_step != 1) return loop(first_step, second_step, out_step);
  second_step == 1 ? loop(kOne, kOne, kOne) : loop(kOne, second_step, kOne);
}

// Returns false if there is no loop for the job's rule and types.
template <class Raw>
bool run_typed(const Combine& job, const Run& run) {
  using Key = KeyOf<Raw>;
  const auto codec = job.codec.as<Key>();
  const auto constant = static_cast<Key>(job.constant);
  const int out_bytes = job.bytes[Combine::kOut];
  if (job.rule == Combine::kMagnitude) {
    const auto sign = static_cast<Raw>(job.from.sign());
    job.from.is_float() ? for_each_element<Raw, u8, Raw>(job, run, [=](Raw own, u8) { return own & ~sign; })
                        : for_each_element<Raw, u8, Raw>(
                              job, run, [=](Raw own, u8) { return (own & sign) != 0 ? Raw{0} - own : own; });
  } else if (job.rule == Combine::kMaskedKey) {
    with_unsigned(out_bytes, [&]<class Out>(Out /*zero*/) {
      if constexpr (sizeof(Out) >= sizeof(Raw)) {
        for_each_element<Raw, u8, Out>(job, run, [=](Raw own, u8 mask) {
          return static_cast<Out>(static_cast<Out>(codec.encode(own) + constant) | (Out{0} - Out{mask == 0}));
        });
      }
    });
  } else if (job.rule == Combine::kDiffers && out_bytes == 4) {
    for_each_element<Raw, Raw, u32>(
        job, run, [=](Raw own, Raw other) { return codec.encode(own) != codec.encode(other); });
  } else {
    return false;
  }
  return true;
}

}  // namespace

void CpuPrimitives::combine(const Combine& job, const Queue& queue) {
  const Invocation call("combine", kernels_, queue);
  if (!call.start("elementwise")) return;
  const Offsets step = job.layout.fastest().stride;
  const i64 grain = job.rule <= Combine::kSum ? tuning::kLightTaskElements : tuning::kTaskElements;
  parallel_spans(call.threads, job.count, grain, [&](i64 begin, i64 end) {
    for_each_run(job.layout, begin, end, [&](Offsets at, i64 /*first*/, i64 count) {
      const auto typed = [&](auto raw) { return run_typed<decltype(raw)>(job, {at, step, count}); };
      if (job.first != nullptr && with_unsigned(job.bytes[Combine::kFirst], typed)) return;
      for (; count > 0; --count) {
        job.apply(at);
        for (int i = 0; i < kOperands; ++i) at.of[i] += step.of[i];
      }
    });
  });
}

}  // namespace ts::cpu
