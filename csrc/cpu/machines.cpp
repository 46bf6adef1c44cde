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
     "last_cache_bytes 33554432 product 0.121 narrow_product 0.15 matrix_product 0 "
     "depthwise_product 0.143 items_product 0.165 sliding_product 0.139 unshared_product 0.258 "
     "dot_product 0.134 overlap_add_product 0.193 sum_store 0.238 lane_sum 1.08 copy 0.625 "
     "transpose 2.08 l2_read 0.08 last_cache_read 0.27 strided_read 0.1 memory_read 0.926 "
     "weight_pack 0.709 "
     "toom_cook_transform 11.3 fft16_transform 35.1 fft32_transform 86 fft64_transform 231 "
     "butterfly 0.773 spilled_butterfly 1.4 spectrum_product 1.14 scalar_move 0.269 row 0.122 "
     "call 7.34 matrix_call 0 "},
    {"zen5_avx2", Isa::avx2,
     "vector_bytes 32 vector_registers 16 l1_bytes 49152 l2_bytes 1048576 "
     "last_cache_bytes 33554432 product 0.125 narrow_product 0.17 matrix_product 0 "
     "depthwise_product 0.139 items_product 0.13 sliding_product 0.157 unshared_product 0.256 "
     "dot_product 0.121 overlap_add_product 0.161 sum_store 0.184 lane_sum 0.805 copy 0.312 "
     "transpose 1.08 l2_read 0.08 last_cache_read 0.151 strided_read 0.1 memory_read 0.435 "
     "weight_pack 0.467 "
     "toom_cook_transform 9.61 fft16_transform 30.1 fft32_transform 72.9 fft64_transform 195 "
     "butterfly 0.637 spilled_butterfly 0.875 spectrum_product 1.02 scalar_move 0.27 row 0.217 "
     "call 8.12 matrix_call 0 "},
    {"zen5_sse2", Isa::baseline,
     "vector_bytes 16 vector_registers 16 l1_bytes 49152 l2_bytes 1048576 "
     "last_cache_bytes 33554432 product 0.168 narrow_product 0.221 matrix_product 0 "
     "depthwise_product 0.182 items_product 0.22 sliding_product 0.221 unshared_product 0.316 "
     "dot_product 0.138 overlap_add_product 0.223 sum_store 0.124 lane_sum 0.757 copy 0.117 "
     "transpose 0.603 l2_read 0.08 last_cache_read 0.0655 strided_read 0.1 memory_read 0.0956 "
     "weight_pack 0.295 "
     "toom_cook_transform 9.18 fft16_transform 27.1 fft32_transform 67.8 fft64_transform 177 "
     "butterfly 0.79 spilled_butterfly 0.875 spectrum_product 0.709 scalar_move 0.245 row 0.276 "
     "call 7.87 matrix_call 0 "},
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
