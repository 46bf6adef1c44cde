#include <doctest.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "core/fast_cores.h"

using namespace planish;

namespace {

std::optional<int> fast_given(const std::map<std::string, std::string>& files) {
  namespace fs = std::filesystem;
  const fs::path root = fs::temp_directory_path() / ("planish-cores-" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    const fs::path file = root / "sys/devices" / name;
    fs::create_directories(file.parent_path());
    std::ofstream(file) << text << '\n';
  }
  const std::optional<int> count = fast_cpus(root);
  fs::remove_all(root);
  return count;
}

std::optional<int> fast_of(const std::vector<int>& ratings) {
  std::map<std::string, std::string> files;
  for (const int rating : ratings) {
    const std::string cpu = "system/cpu/cpu" + std::to_string(files.size());
    files[cpu + "/cpu_capacity"] = std::to_string(rating);
  }
  return fast_given(files);
}

}  // namespace

TEST_CASE("fast cores are counted only where there are slow ones") {
  CHECK(fast_given({}) == std::nullopt);
  CHECK(fast_given({{"cpu_core/cpus", "0-11"}}) == 12);
  CHECK(fast_given({{"cpu_core/cpus", "0-3,8,10-11"}}) == 7);
  CHECK(fast_of({1024, 1024, 1000}) == std::nullopt);
  CHECK(fast_of({400, 400, 870, 1024, 1024}) == 3);
}

TEST_CASE("slow cores join only long loops, which are then cut finer") {
  CHECK(share_out(1e3, 10, 4).threads == 1);
  CHECK(share_out(2e5, 10, 4).threads == 4);
  CHECK(share_out(2e5, 10, 4).least_items == 4);
  CHECK(share_out(2e5, 10, 10).threads == 10);
  CHECK(share_out(1e7, 10, 4).threads == 10);
  CHECK(share_out(1e7, 10, 4).least_items == 40);
  CHECK(share_out(1e7, 3, 4).least_items == 3);
}
