#include "backend/cpu/machine.h"

#include <cstdio>
#include <cstring>
#include <fstream>

#ifdef __linux__
#include <sys/sysinfo.h>
#endif

namespace ts::cpu {
namespace {

// Version 2 of control groups keeps both numbers in one file. No quota reads "max" there, and -1 in
// version 1.
std::optional<i64> quota_in(const std::string& directory) {
  i64 quota = 0;
  i64 period = 0;
  if (!(std::ifstream(directory + "/cpu.max") >> quota >> period)) {
    std::ifstream(directory + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(directory + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional((quota - 1) / period + 1) : std::nullopt;
}

}  // namespace

std::optional<int> quota_in_cores(const std::string& root) {
  i64 least = INT32_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "number:controllers:path", with no controllers in version 2.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // A container may see its own group as the top one, under a path that is the host's.
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      least = lesser(least, quota_in(mount + path).value_or(least));
    }
  }
  return least < INT32_MAX ? std::optional(static_cast<int>(least)) : std::nullopt;
}

u64 machine_bytes() {
#ifdef __linux__
  struct sysinfo machine = {};
  if (sysinfo(&machine) == 0) return (u64{machine.totalram} + machine.totalswap) * machine.mem_unit;
#endif
  return UINT64_MAX;
}

bool is_forked_copy() noexcept {
  constexpr unsigned kForkedWithoutExec = 0x40;  // Linux's PF_FORKNOEXEC.
  char line[512] = {};
  if (std::FILE* file = std::fopen("/proc/self/stat", "re")) {
    line[std::fread(line, 1, sizeof line - 1, file)] = '\0';
    std::fclose(file);
  }
  // The flags are the seventh field after the program's name.
  const char* const after_name = std::strrchr(line, ')');
  unsigned flags = 0;
  return after_name != nullptr && std::sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 &&
         (flags & kForkedWithoutExec) != 0;
}

}  // namespace ts::cpu
