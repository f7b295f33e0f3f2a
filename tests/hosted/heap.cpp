#include "hosted/heap.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <malloc.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>

namespace test {
namespace {

std::atomic<bool> is_armed = false;
std::atomic<std::int64_t> allocations;
std::atomic<std::int64_t> failed;
std::int64_t first_failing = 0;
std::int64_t last_failing = 0;

bool lies_in(const void* code, const char* library) {
  dl_find_object found;
  return _dl_find_object(const_cast<void*>(code), &found) == 0 &&
         std::strstr(found.dlfo_link_map->l_name, library) != nullptr;
}

// A driver's own allocations are left alone. The standard library's count as their caller's.
bool is_the_librarys(const void* caller) {
  if (!lies_in(caller, "/libstdc++")) return lies_in(caller, "/libtensorsort");
  void* frames[24];
  const int depth = backtrace(frames, std::size(frames));
  int frame = 0;
  while (frame < depth && frames[frame] != caller) ++frame;
  while (frame < depth && lies_in(frames[frame], "/libstdc++")) ++frame;
  return frame < depth && lies_in(frames[frame], "/libtensorsort");
}

bool must_fail(const void* caller) {
  if (!is_armed || !is_the_librarys(caller)) return false;
  const std::int64_t number = allocations++;
  return number >= first_failing && number <= last_failing && ++failed > 0;
}

// Hands over to whatever would have served, which may be a sanitizer.
template <class Function>
Function* next(const char* symbol) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbol));
}

}  // namespace

FailingHeap::FailingHeap(std::int64_t first, std::int64_t last) {
  first_failing = first;
  last_failing = last;
  allocations = 0;
  failed = 0;
  is_armed = true;
}

FailingHeap::~FailingHeap() { is_armed = false; }

std::int64_t FailingHeap::failures() { return failed; }

std::int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

}  // namespace test

// The standard library's operator delete and its array forms go with these.
#pragma GCC visibility push(default)
void* operator new(std::size_t bytes) {
  static auto* const allocate = test::next<void*(std::size_t)>("_Znwm");
  if (test::must_fail(__builtin_return_address(0))) throw std::bad_alloc();
  return allocate(bytes);
}

void* operator new(std::size_t bytes, std::align_val_t alignment) {
  static auto* const allocate = test::next<void*(std::size_t, std::align_val_t)>("_ZnwmSt11align_val_t");
  if (test::must_fail(__builtin_return_address(0))) throw std::bad_alloc();
  return allocate(bytes, alignment);
}

extern "C" int posix_memalign(void** memory, std::size_t alignment, std::size_t bytes) noexcept {
  static auto* const allocate = test::next<int(void**, std::size_t, std::size_t)>("posix_memalign");
  return test::must_fail(__builtin_return_address(0)) ? ENOMEM : allocate(memory, alignment, bytes);
}
#pragma GCC visibility pop
