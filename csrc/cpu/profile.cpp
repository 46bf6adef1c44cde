#include "cpu/profile.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <list>
#include <sstream>

#include "core/fail.h"
#include "core/fork.h"
#include "core/warn.h"
#include "planish/runtime.h"

namespace planish {
namespace cpu {
namespace {

namespace fs = std::filesystem;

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
  const auto take = [&values](const char* name, double least, double most) {
    const auto entry = values.extract(name);
    if (entry.empty()) fail<ValueError>("profile", "'", name, "' is missing");
    const double value = entry.mapped();
    if (value >= least && value <= most) return value;
    fail<ValueError>("profile", "'", name, "' must be from ", least, " to ", most, ", got ", value);
  };
  CpuProfile made{};
  for (const auto& [name, field, least, most] : kSizes) {
    made.*field = static_cast<int64_t>(take(name, least, most));
  }
  for (const auto& [name, step] : kSteps) made.nanoseconds.*step = take(name, 0, kMostNanoseconds);
  if (!values.empty()) fail<ValueError>("profile", "'", values.begin()->first, "' is unknown");
  return made;
}

// Empty if the user has no home.
fs::path stored_path() {
  const auto from = [](const char* variable, const fs::path& below) {
    const char* folder = std::getenv(variable);
    const std::string file = concatenate("cpu-", instruction_set(), ".profile");
    return folder != nullptr && *folder != '\0' ? folder / below / file : fs::path();
  };
  fs::path path = from("PLANISH_CONFIG_DIR", "");
  if (path.empty()) path = from("XDG_CONFIG_HOME", "planish");
  return path.empty() ? from("HOME", ".config/planish") : path;
}

std::string stored_heading() {
  return concatenate("planish profile ", kProfileVersion, " for ", instruction_set(), " on ",
                     processor_name(), "\n");
}

// Shows that a file was not cut short.
constexpr std::string_view kStoredEnding = "end\n";

// The stored profile, if there is one and it is sound. If it is not, `fault` says so.
CpuProfile first_profile(std::string& fault) {
  CpuProfile untuned = untuned_profile();
  const fs::path path = stored_path();
  const std::ifstream file(path);
  if (!file) return untuned;
  std::ostringstream contents;
  contents << file.rdbuf();
  const std::string text = contents.str();
  const std::string heading = stored_heading();
  try {
    if (!text.ends_with(kStoredEnding)) fail<ValueError>("profile", "it is damaged");
    if (!text.starts_with(heading)) fail<ValueError>("profile", "it is for another CPU or version");
    CpuProfile stored = parse_profile(
        text.substr(heading.size(), text.size() - heading.size() - kStoredEnding.size()));
    stored.sgemm = untuned.sgemm;
    return stored;
  } catch (const ValueError& error) {
    fault = concatenate("planish: ignoring ", path.string(), " (", error.what(),
                        "). Run 'planish tune' again, or delete it.");
    return untuned;
  }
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

CpuProfile parse_profile(std::string_view text) {
  std::istringstream words{std::string(text)};
  words.imbue(std::locale::classic());
  NamedValues values;
  for (std::string name; words >> name;) {
    if (!(words >> values[name])) fail<ValueError>("profile", "it is damaged");
  }
  return profile_from(std::move(values));
}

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

std::string store_cpu_profile() {
  const std::filesystem::path path = cpu::stored_path();
  if (path.empty()) fail<ValueError>("profile", "set HOME or PLANISH_CONFIG_DIR to store it");
  // Other processes see the old file or the new one, whole.
  const std::string draft = concatenate(path.string(), ".", getpid());
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  std::ofstream file(draft);
  file.imbue(std::locale::classic());
  file.precision(12);
  file << cpu::stored_heading();
  for (const auto& [name, value] : cpu_profile()) file << name << ' ' << value << '\n';
  file << cpu::kStoredEnding;
  file.close();
  if (file) std::filesystem::rename(draft, path, error);
  if (file && !error) return path.string();
  std::filesystem::remove(draft, error);
  fail<ValueError>("profile", "cannot write ", path.string());
}

}  // namespace planish
