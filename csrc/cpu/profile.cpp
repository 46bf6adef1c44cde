#include "cpu/profile.h"

#include <algorithm>
#include <list>

#include "core/fail.h"
#include "core/fork.h"
#include "core/profile_file.h"
#include "core/warn.h"
#include "planish/runtime.h"

namespace planish {
namespace cpu {
namespace {

// Grows whenever a step changes its meaning, as when its kernel is rewritten.
constexpr int kProfileVersion = 1;

constexpr std::pair<const char*, double Steps::*> kSteps[] = {
    {"product", &Steps::product},
    {"narrow_product", &Steps::narrow_product},
    {"matrix_product", &Steps::matrix_product},
    {"depthwise_product", &Steps::depthwise_product},
    {"items_product", &Steps::items_product},
    {"sliding_product", &Steps::sliding_product},
    {"unshared_product", &Steps::unshared_product},
    {"dot_product", &Steps::dot_product},
    {"overlap_add_product", &Steps::overlap_add_product},
    {"sum_store", &Steps::sum_store},
    {"lane_sum", &Steps::lane_sum},
    {"copy", &Steps::copy},
    {"transpose", &Steps::transpose},
    {"scalar_move", &Steps::scalar_move},
    {"row", &Steps::row},
    {"call", &Steps::call},
    {"matrix_call", &Steps::matrix_call},
    {"l2_read", &Steps::l2_read},
    {"last_cache_read", &Steps::last_cache_read},
    {"strided_read", &Steps::strided_read},
    {"memory_read", &Steps::memory_read},
    {"weight_pack", &Steps::weight_pack},
    {"toom_cook_transform", &Steps::toom_cook_transform},
    {"fft16_transform", &Steps::fft16_transform},
    {"fft32_transform", &Steps::fft32_transform},
    {"fft64_transform", &Steps::fft64_transform},
    {"butterfly", &Steps::butterfly},
    {"spilled_butterfly", &Steps::spilled_butterfly},
    {"spectrum_product", &Steps::spectrum_product},
};
static_assert(std::size(kSteps) * sizeof(double) == sizeof(Steps));

constexpr double kMostNanoseconds = 1e6;

struct Size {
  const char* name;
  int64_t CpuProfile::* field;
  double least;
  double most;
};

constexpr Size kSizes[] = {
    {"vector_bytes", &CpuProfile::vector_bytes, 16, 64},
    {"vector_registers", &CpuProfile::vector_registers, 16, 32},
    {"l1_bytes", &CpuProfile::l1_bytes, 4 << 10, 16 << 20},
    {"l2_bytes", &CpuProfile::l2_bytes, 16 << 10, 1 << 30},
    {"last_cache_bytes", &CpuProfile::last_cache_bytes, 16 << 10, 1e12},
};

NamedValues values_of(const CpuProfile& profile) {
  NamedValues values = named(profile.nanoseconds);
  for (const Size& size : kSizes) values[size.name] = static_cast<double>(profile.*size.field);
  return values;
}

CpuProfile profile_from(NamedValues values) {
  CpuProfile made{};
  for (const auto& [name, field, least, most] : kSizes) {
    made.*field = static_cast<int64_t>(take_value(values, name, least, most));
  }
  for (const auto& [name, step] : kSteps)
    made.nanoseconds.*step = take_value(values, name, 0, kMostNanoseconds);
  check_all_taken(values);
  return made;
}

ProfileFile stored_file() {
  return {concatenate("cpu-", instruction_set(), ".profile"),
          concatenate("planish profile ", kProfileVersion, " for ", instruction_set(), " on ",
                      processor_name()),
          "CPU"};
}

// The stored profile, if there is one and it is sound. If it is not, `fault` says so.
CpuProfile first_profile(std::string& fault) {
  CpuProfile first = untuned_profile();
  fault = stored_file().read([&, sgemm = first.sgemm](NamedValues values) {
    first = profile_from(std::move(values));
    first.sgemm = sgemm;
  });
  return first;
}

constinit std::atomic<const CpuProfile*> in_use = nullptr;

// A copy that lives for good. Equal profiles share one.
const CpuProfile* kept(const CpuProfile& wanted) {
  auto& all = made_once([] { return new std::list<CpuProfile>; });
  const std::scoped_lock lock(tables_mutex());
  const auto found = std::ranges::find(all, wanted);
  return found != all.end() ? &*found : &all.emplace_back(wanted);
}

}  // namespace

Steps operator+(Steps a, const Steps& b) {
  for (const auto& [name, step] : kSteps) a.*step += b.*step;
  return a;
}

Steps operator*(double count, Steps steps) {
  for (const auto& [name, step] : kSteps) steps.*step *= count;
  return steps;
}

NamedValues named(const Steps& steps) {
  NamedValues values;
  for (const auto& [name, step] : kSteps) values[name] = steps.*step;
  return values;
}

double CpuProfile::time_of(const Steps& steps) const {
  double total = 0;
  for (const auto& [name, step] : kSteps) total += steps.*step * nanoseconds.*step;
  return total;
}

CpuProfile parse_profile(std::string_view text) { return profile_from(parse_values(text)); }

const CpuProfile& profile() {
  if (const CpuProfile* current = in_use) return *current;
  std::string fault;
  const CpuProfile* none = nullptr;
  const bool is_first = in_use.compare_exchange_strong(none, kept(first_profile(fault)));
  if (is_first && !fault.empty()) warn(fault);
  return *in_use;
}

void use_profile(const CpuProfile& wanted) { in_use = kept(wanted); }

}  // namespace cpu

NamedValues cpu_profile() { return cpu::values_of(cpu::profile()); }

NamedValues known_cpu_profile(std::string_view machine) {
  return cpu::values_of(cpu::known_profile(machine));
}

void set_cpu_profile(const NamedValues& values) {
  cpu::CpuProfile wanted = cpu::profile_from(values);
  wanted.sgemm = cpu::profile().sgemm;
  wanted.forced_plan = cpu::profile().forced_plan;
  cpu::use_profile(wanted);
}

void set_sgemm(void* function) {
  cpu::CpuProfile wanted = cpu::profile();
  wanted.sgemm = function;
  cpu::use_profile(wanted);
}

std::string store_cpu_profile() { return cpu::stored_file().write(cpu_profile()); }

}  // namespace planish
