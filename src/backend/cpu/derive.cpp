#include "backend/cpu/primitives.h"
#include "backend/cpu/threads.h"

namespace ts::cpu {

void derive(const Derive& job, int threads) {
  parallel_stretches(threads, job.count, 4 * tuning::kTaskElements, [&](i64 begin, i64 end) {
    with_unsigned(job.out_bytes, [&]<class Out>(Out /*zero*/) {
      with_unsigned(job.input_type.bytes, [&]<class In>(In /*zero*/) {
        // A copy that no store can change, with a width that the compiler knows.
        Derive own = job;
        own.input_type.bytes = sizeof(In);
        for (i64 i = begin; i < end; ++i)
          static_cast<Out*>(own.out)[i * own.out_step] = static_cast<Out>(own.at(i));
      });
    });
  });
}

}  // namespace ts::cpu
