// A container's CPU quota, as each kind of container shows it.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "backend/cpu/runtime/machine.h"

namespace {

std::optional<int> quota_with(const std::string& groups, std::map<std::string, std::string> files) {
  std::string root = testing::TempDir() + "quotaXXXXXX";
  EXPECT_NE(mkdtemp(root.data()), nullptr);
  files["../../../proc/self/cgroup"] = groups;
  for (const auto& [name, text] : files) {
    const auto path = (std::filesystem::path(root) / "sys/fs/cgroup" / name).lexically_normal();
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  const std::optional<int> quota = ts::cpu::quota_in_cores(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(Quota, IsRoundedUpToWholeCores) {
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "200000 100000\n"}}), 2);
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "250000 100000\n"}}), 3);
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "1000 100000\n"}}), 1);
}

TEST(Quota, IsTheTightestOfAllGroupsAbove) {
  EXPECT_EQ(quota_with("0::/pods/pod:1/app\n", {{"pods/cpu.max", "800000 100000\n"},
                                                {"pods/pod:1/cpu.max", "400000 100000\n"},
                                                {"pods/pod:1/app/cpu.max", "max 100000\n"},
                                                {"pods/other/cpu.max", "100000 100000\n"}}),
            4);
}

TEST(Quota, IsFoundInVersionOneUnderTheHostsPath) {
  EXPECT_EQ(quota_with("5:cpuset:/docker/a\n4:cpu,cpuacct:/docker/a\n0::/\n",
                       {{"cpu/cpu.cfs_quota_us", "300000\n"}, {"cpu/cpu.cfs_period_us", "50000\n"}}),
            6);
}

TEST(Quota, MayBeAbsentOrUnreadable) {
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "max 100000\n"}}), std::nullopt);
  EXPECT_EQ(
      quota_with("1:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}),
      std::nullopt);
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "100000 0\n"}}), std::nullopt);
  EXPECT_EQ(quota_with("", {}), std::nullopt);
}

}  // namespace
