#include "drivers/cuda/nvrtc.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <filesystem>
#include <thread>

#include "core/fail.h"
#include "core/interrupt.h"
#include "drivers/host/disk_cache.h"
#include "drivers/host/library.h"
#include "drivers/msl/compile_error.h"

namespace planish::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int kOldestMajor = 12;
constexpr int kOldestMinor = 3;  // the first with __builtin_bit_cast
constexpr int kNewestMajor = 13;

// Volta is the first with __grid_constant__, by which shaders get their argument structs.
constexpr int kOldestArchitecture = 70;
constexpr int kOldestArchitectureOfNewestMajor = 75;

std::string capability_of(int architecture) {
  return concatenate("compute capability ", architecture / 10, ".", architecture % 10);
}

std::vector<std::string> candidate_paths(int driver_major) {
  if (const auto named = host::environment("PLANISH_NVRTC")) return {*named};
  std::vector<std::string> paths;
  for (int major = std::min(driver_major, kNewestMajor); major >= kOldestMajor; --major) {
    const std::string name = concatenate("libnvrtc.so.", major);
    const std::string wheel = major == 12 ? "cuda_nvrtc" : concatenate("cu", major);
    for (const fs::path folder : host::package_folders()) {
      if (folder.is_absolute()) paths.push_back(folder / "nvidia" / wheel / "lib" / name);
    }
    paths.push_back(name);
    paths.push_back(host::environment("CUDA_HOME").value_or("/usr/local/cuda") + "/lib64/" + name);
  }
  return paths;
}

// NVRTC asks between its passes, from any thread, whether to give up.
struct Cancellation {
  static int is_wanted(void* self, void* /*reserved*/) {
    auto& [caller, interrupt, wanted] = *static_cast<Cancellation*>(self);
    try {
      if (!wanted && std::this_thread::get_id() == caller) check_interrupt();
    } catch (...) {
      interrupt = std::current_exception();
      wanted = true;
    }
    return wanted ? 1 : 0;
  }

  std::thread::id caller = std::this_thread::get_id();
  std::exception_ptr interrupt;
  std::atomic<bool> wanted = false;
};

// The threads in a group, and how many groups must fit in one multiprocessor's registers.
std::string launch_bounds(const gpu::KernelSpec& spec) {
  constexpr uint32_t kRegisterFile = 65536;
  constexpr uint32_t kMostGroups = 16;
  if (spec.registers == 0) return to_text(spec.threads);
  // The file is in quarters, and a warp lies in one of them.
  const uint32_t warps_that_fit = kRegisterFile / 4 / (gpu::kSimdWidth * spec.registers) * 4;
  if (spec.has_smaller_groups) return concatenate(warps_that_fit * gpu::kSimdWidth, ", 1");
  const uint32_t warps = (spec.threads + gpu::kSimdWidth - 1) / gpu::kSimdWidth;
  const uint32_t groups = std::clamp(warps_that_fit / warps, 1U, kMostGroups);
  return concatenate(spec.threads, ", ", groups);
}

}  // namespace

// As declared in nvrtc.h. Each function returns 0 for success.
struct Nvrtc::Api {
  using Program = struct Opaque*;
  using GetSize = int(Program, size_t*);
  using GetBytes = int(Program, char*);

  explicit Api(const std::string& path) : library(path) {
    get_version(&major, &minor);
    int count = 0;
    count_architectures(&count);
    architectures.resize(count);
    get_architectures(architectures.data());

    // NVRTC opens this by its bare name, which finds a wheel's copy only if it is loaded already.
    const fs::path beside =
        fs::path(path).replace_filename(concatenate("libnvrtc-builtins.so.", major, ".", minor));
    if (beside.has_parent_path() && fs::exists(beside)) builtins.emplace(beside);
  }

  std::string fetch(Program program, GetSize* get_size, GetBytes* get_bytes) const {
    size_t size = 0;
    if (get_size(program, &size) != 0) return "";
    std::string bytes(size, '\0');
    return get_bytes(program, bytes.data()) == 0 ? bytes : "";
  }

  host::Library library;
  std::optional<host::Library> builtins;
  int major = 0;
  int minor = 0;
  std::vector<int> architectures;  // in ascending order

  int (*get_version)(int*, int*) = library["nvrtcVersion"];
  int (*count_architectures)(int*) = library["nvrtcGetNumSupportedArchs"];
  int (*get_architectures)(int*) = library["nvrtcGetSupportedArchs"];
  const char* (*error_string)(int) = library["nvrtcGetErrorString"];
  int (*create)(Program*, const char*, const char*, int, const char* const*,
                const char* const*) = library["nvrtcCreateProgram"];
  int (*destroy)(Program*) = library["nvrtcDestroyProgram"];
  int (*compile)(Program, int, const char* const*) = library["nvrtcCompileProgram"];
  GetSize* log_size = library["nvrtcGetProgramLogSize"];
  GetBytes* log = library["nvrtcGetProgramLog"];
  GetSize* cubin_size = library["nvrtcGetCUBINSize"];
  GetBytes* cubin = library["nvrtcGetCUBIN"];
  GetSize* ptx_size = library["nvrtcGetPTXSize"];
  GetBytes* ptx = library["nvrtcGetPTX"];
  // Null in older releases of NVRTC 12.
  int (*set_flow_callback)(Program, int (*)(void*, void*),
                           void*) = library.find("nvrtcSetFlowCallback");
};

Nvrtc::Nvrtc(int driver_major, int architecture) : architecture_(architecture) {
  if (architecture < kOldestArchitecture) {
    fail<DeviceError>("planish", "device 'cuda' needs a GPU of ",
                      capability_of(kOldestArchitecture), " or more, and this one has ",
                      capability_of(architecture));
  }
  if (driver_major < kOldestMajor) {
    fail<DeviceError>("planish", "device 'cuda' needs NVIDIA's driver for CUDA ", kOldestMajor,
                      " or later, and this one is for CUDA ", driver_major);
  }
  std::string not_loaded;
  std::string passed_over;
  for (const std::string& path : candidate_paths(driver_major)) {
    try {
      api_ = std::make_unique<Api>(path);
    } catch (const DeviceError& error) {
      not_loaded = error.what();
      continue;
    }
    if (std::pair(api_->major, api_->minor) < std::pair(kOldestMajor, kOldestMinor)) {
      passed_over = concatenate(path, " is ", version());
    } else if (api_->major > driver_major) {
      passed_over = concatenate(version(), " is too new for a driver for CUDA ", driver_major);
    } else if (api_->architectures.empty() || api_->architectures.front() > architecture) {
      passed_over = concatenate(version(), " cannot compile for ", capability_of(architecture));
    } else {
      return;
    }
    api_.reset();
  }
  const bool takes_newest =
      driver_major >= kNewestMajor && architecture >= kOldestArchitectureOfNewestMajor;
  fail<DeviceError>("planish", "device 'cuda' needs NVRTC ", kOldestMajor, ".", kOldestMinor,
                    " or later (", passed_over.empty() ? not_loaded : passed_over,
                    "). Install planish with its extra, as 'planish[",
                    takes_newest ? "cuda" : "cuda12", "]', or name the library in PLANISH_NVRTC");
}

Nvrtc::~Nvrtc() = default;

std::string Nvrtc::version() const { return concatenate("NVRTC ", api_->major, ".", api_->minor); }

Compiled Nvrtc::compile(const gpu::KernelSpec& spec, bool report) const {
  const Api& api = *api_;
  const auto newer = std::ranges::upper_bound(api.architectures, architecture_);
  const bool is_known = newer[-1] == architecture_;
  const std::string target = concatenate(is_known ? "-arch=sm_" : "-arch=compute_", newer[-1]);

  msl::Adapted adapted = msl::adapt(spec, msl::Target::cuda);
  std::string source =
      concatenate("#define MSL_THREADS ", launch_bounds(spec), "\n#define MSL_CONSTANTS ");
  for (const uint32_t constant : spec.constants) source += concatenate(constant, "u, ");
  source += spec.source.empty() ? "\n" : "\n#define MSL_USER_KERNEL\n";
  if (host::environment("PLANISH_MATRIX_UNITS") == "0") source += "#define MSL_NO_MMA\n";
  source += adapted.program;

  // The defaults fuse multiplies with adds, keep subnormals, and divide exactly.
  std::vector<const char*> options = {target.c_str(), "-std=c++20", "-default-device", "-w"};
  // NVRTC parses one program at a time, so what it need not declare shortens a model's first call.
  if (std::pair(api.major, api.minor) >= std::pair(12, 4)) options.push_back("--minimal");
  if (report) options.push_back("--ptxas-options=-v");

  Compiled compiled{std::move(adapted.entry)};
  const auto run = [&] {
    Api::Program program = nullptr;
    int status = api.create(&program, source.c_str(), "shader", 0, nullptr, nullptr);
    if (status != 0) fail<DeviceError>(spec.entry, api.error_string(status));
    const std::unique_ptr<Api::Program, int (*)(Api::Program*)> destroyer(&program, api.destroy);
    Cancellation cancellation;
    if (api.set_flow_callback != nullptr)
      api.set_flow_callback(program, Cancellation::is_wanted, &cancellation);
    status = api.compile(program, static_cast<int>(options.size()), options.data());
    if (cancellation.interrupt) std::rethrow_exception(cancellation.interrupt);
    compiled.log = api.fetch(program, api.log_size, api.log).c_str();  // without its NUL
    std::string image = is_known ? api.fetch(program, api.cubin_size, api.cubin)
                                 : api.fetch(program, api.ptx_size, api.ptx);
    if (status != 0 || image.empty()) {
      fail<KernelError>(spec.entry, "does not compile for 'cuda' (", api.error_string(status),
                        "):\n", msl::first_error(compiled.log, adapted));
    }
    return image;
  };
  std::string key = version();
  for (const char* option : options) key += concatenate(" ", option);
  compiled.image = report ? run() : host::cached_on_disk(key + "\n" + source, run);
  return compiled;
}

}  // namespace planish::cuda
