// The table of known machines, and what the system can say about this one.
#include <algorithm>
#include <fstream>

#ifdef __APPLE__
#include <dlfcn.h>
#include <sys/sysctl.h>
#endif

#include "core/fail.h"
#include "cpu/isa.h"
#include "cpu/profile.h"

namespace planish::cpu {
namespace {

struct KnownMachine {
  std::string_view name;
  Isa isa;
  std::string_view profile;
};

// A CPU that has not been tuned takes its times from the first of these with its instruction set.
// The rows for x86 are what `planish tune` fitted on an AMD Zen 5, with PLANISH_ISA set.
constexpr KnownMachine kKnownMachines[] = {
    {"zen5", Isa::avx512,
     "vector_bytes 64 vector_registers 32 l1_bytes 49152 l2_bytes 1048576 "
     "last_cache_bytes 33554432 product 0.11 narrow_product 0.143 matrix_product 0 "
     "depthwise_product 0.133 items_product 0.171 sliding_product 0.133 unshared_product 0.23 "
     "dot_product 0.135 overlap_add_product 0.193 sum_store 0.435 lane_sum 1.02 copy 0.464 "
     "transpose 1.62 l2_read 0.142 last_cache_read 0.301 strided_read 0.148 memory_read 0.885 "
     "weight_pack 1.06 toom_cook_transform 10.5 fft16_transform 27.5 fft32_transform 66.7 "
     "fft64_transform 156 butterfly 0.756 spilled_butterfly 1.4 spectrum_product 1.16 "
     "scalar_move 0.201 row 0.00973 call 6.32 matrix_call 0 "},
    {"zen5_avx2", Isa::avx2,
     "vector_bytes 32 vector_registers 16 l1_bytes 49152 l2_bytes 1048576 "
     "last_cache_bytes 33554432 product 0.117 narrow_product 0.163 matrix_product 0 "
     "depthwise_product 0.139 items_product 0.134 sliding_product 0.151 unshared_product 0.255 "
     "dot_product 0.116 overlap_add_product 0.154 sum_store 0.345 lane_sum 0.891 copy 0.192 "
     "transpose 0.843 l2_read 0.101 last_cache_read 0.171 strided_read 0.0638 memory_read 0.437 "
     "weight_pack 0.882 toom_cook_transform 8.09 fft16_transform 22.5 fft32_transform 55.6 "
     "fft64_transform 140 butterfly 0.621 spilled_butterfly 1.01 spectrum_product 0.662 "
     "scalar_move 0.187 row 0.0195 call 7.3 matrix_call 0 "},
    {"zen5_sse2", Isa::baseline,
     "vector_bytes 16 vector_registers 16 l1_bytes 49152 l2_bytes 1048576 "
     "last_cache_bytes 33554432 product 0.169 narrow_product 0.222 matrix_product 0 "
     "depthwise_product 0.183 items_product 0.211 sliding_product 0.217 unshared_product 0.334 "
     "dot_product 0.143 overlap_add_product 0.227 sum_store 0.182 lane_sum 0.834 copy 0.125 "
     "transpose 0.653 l2_read 0.0514 last_cache_read 0.0593 strided_read 0.082 memory_read 0.15 "
     "weight_pack 0.446 toom_cook_transform 9.48 fft16_transform 28.2 fft32_transform 70.6 "
     "fft64_transform 173 butterfly 0.809 spilled_butterfly 0.875 spectrum_product 0.681 "
     "scalar_move 0.229 row 0.116 call 7.58 matrix_call 0 "},
    // Not measured. Products follow from published rates of an M2 Max: 105 GFLOP/s on one core,
    // and a matrix unit 3.1 times as fast as all cores. The rest is near the row above.
    {"apple_m", Isa::neon,
     "vector_bytes 16 vector_registers 32 l1_bytes 131072 l2_bytes 3145728 "
     "last_cache_bytes 12582912 product 0.076 narrow_product 0.12 matrix_product 0.025 "
     "depthwise_product 0.11 items_product 0.1 sliding_product 0.1 unshared_product 0.19 "
     "dot_product 0.09 overlap_add_product 0.12 sum_store 0.16 lane_sum 1 copy 0.2 transpose 0.8 "
     "l2_read 0.08 last_cache_read 0.1 strided_read 0.1 memory_read 0.25 weight_pack 0.4 "
     "toom_cook_transform 9 fft16_transform 30 "
     "fft32_transform 75 fft64_transform 190 butterfly 0.6 spilled_butterfly 0.8 "
     "spectrum_product 0.9 scalar_move 0.3 row 0.35 call 10 matrix_call 500 "},
};

#ifdef __APPLE__

int64_t system_number(const char* name) {
  int64_t value = 0;  // some are 32 bits wide, and fill its low half
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

// Level 0 is the fast cores. A cluster of them shares its second cache, and has no third.
void read_system(CpuProfile& profile) {
  profile.sgemm = dlsym(
      dlopen("/System/Library/Frameworks/Accelerate.framework/Accelerate", RTLD_LAZY | RTLD_LOCAL),
      "cblas_sgemm");
  const int64_t first = system_number("hw.perflevel0.l1dcachesize");
  const int64_t second = system_number("hw.perflevel0.l2cachesize");
  const int64_t sharers = system_number("hw.perflevel0.cpusperl2");
  if (first == 0 || second == 0 || sharers == 0) return;
  profile.l1_bytes = first;
  profile.l2_bytes = second / sharers;
  profile.last_cache_bytes = second;
}

#else

void read_system(CpuProfile& profile) {
  for (int index = 0;; ++index) {
    const std::string folder = concatenate("/sys/devices/system/cpu/cpu0/cache/index", index, "/");
    int level = 0;
    std::string type;
    int64_t kibibytes = 0;
    std::ifstream(folder + "level") >> level;
    std::ifstream(folder + "type") >> type;
    std::ifstream(folder + "size") >> kibibytes;
    if (kibibytes <= 0) return;
    if (level == 1 && type == "Data") profile.l1_bytes = kibibytes << 10;
    if (level == 2) profile.l2_bytes = kibibytes << 10;
    if (level >= 2) profile.last_cache_bytes = kibibytes << 10;
  }
}

#endif

}  // namespace

CpuProfile known_profile(std::string_view machine) {
  std::string names = "this";
  if (machine == names) return untuned_profile();
  for (const KnownMachine& known : kKnownMachines) {
    if (known.name == machine) return parse_profile(known.profile);
    names += concatenate(", ", known.name);
  }
  fail<ValueError>("profile", "the known machines are ", names, "; got '", machine, "'");
}

CpuProfile untuned_profile() {
  CpuProfile profile =
      parse_profile(std::ranges::find(kKnownMachines, active_isa(), &KnownMachine::isa)->profile);
  read_system(profile);
  return profile;
}

std::string processor_name() {
#ifdef __APPLE__
  char name[128] = {};
  size_t size = sizeof name - 1;
  sysctlbyname("machdep.cpu.brand_string", name, &size, nullptr, 0);
  return name;
#else
  // Virtual machines give one name to several generations, and Arm gives only numbers.
  std::string name;
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    for (const char* field : {"cpu family", "model", "CPU implementer", "CPU part"}) {
      if (line.starts_with(field)) name += line.substr(line.find(':') + 1);
    }
  }
  return name.erase(0, 1);
#endif
}

}  // namespace planish::cpu
