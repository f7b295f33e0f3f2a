// Thread-local storage that cannot end the process.
#pragma once

namespace ts {

// In a library that was loaded at run time, the C library allocates a thread's variables on first use, and
// aborts if it cannot. The C++ runtime has one, which the first exception touches: typically std::bad_alloc,
// when no memory is left. So each thread calls this before it works. It returns false if memory is too short
// already.
bool prepare_thread_storage() noexcept;

}  // namespace ts
