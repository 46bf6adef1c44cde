#include "drivers/sim/module.h"

#include <dlfcn.h>

#include <sstream>

#include "core/cache.h"
#include "core/fail.h"
#include "core/fork.h"
#include "core/interrupt.h"
#include "drivers/host/disk_cache.h"
#include "drivers/host/process.h"

namespace planish::sim {
namespace {

using Words = std::vector<std::string>;

constexpr size_t kModuleCacheBytes = size_t{16} << 20;

std::string compiler() { return host::environment("PLANISH_CXX").value_or("c++"); }

// -O1 runs nearly as fast as -O2, and compiles in half the time.
Words compiler_flags(Mode mode) {
  Words flags = {"-std=c++20",
                 mode == Mode::host ? "-O2" : "-O1",
                 "-pipe",
                 "-fPIC",
                 "-fvisibility=hidden",
                 "-fno-exceptions",
                 "-fno-rtti",
                 "-fno-threadsafe-statics",
                 "-fno-strict-aliasing",
                 "-fsigned-char",
                 "-fwrapv",
                 "-ffp-contract=off",
                 "-fno-math-errno",
                 "-Wno-psabi",
                 "-Werror=vla",
                 "-Werror=return-type",
                 concatenate("-Wframe-larger-than=", kStackBytes / 2)};
#ifdef __x86_64__
  if (__builtin_cpu_supports("fma")) flags.emplace_back("-mfma");
#endif
  if (mode != Mode::checked) return flags;
  flags.insert(flags.end(), {"-fsanitize=thread,integer-divide-by-zero", "-gdwarf-4", "-g1"});
  if (compiler_version().find("clang") != std::string::npos) {
    flags.insert(flags.end(), {"-mllvm", "-tsan-instrument-read-before-write"});
  }
  return flags;
}

// In two steps, so that the sanitizer's own library is not linked.
std::string compile(const msl::Adapted& adapted, Words command) {
  const host::TemporaryFolder folder;
  const std::string object = folder.path_of("shader.o");
  const std::string library = folder.path_of("shader.so");
  command.insert(command.begin(),
                 {compiler(), "-c", folder.add("shader.cpp", adapted.program), "-o", object});
  host::Finished finished = host::run(command);
  // GCC and Clang have no spelling in common that makes this warning an error.
  if (finished.output.find("-Wframe-larger-than") != std::string::npos) finished.succeeded = false;
  if (finished.succeeded) finished = host::run({compiler(), "-shared", object, "-o", library});
  const std::optional<std::string> image = host::read_file(library);
  if (!finished.succeeded || !image)
    fail<KernelError>(adapted.entry.name, "does not compile:\n", finished.output);
  return *image;
}

uintptr_t base_of(const void* address) {
  Dl_info library{};
  return dladdr(address, &library) != 0 ? reinterpret_cast<uintptr_t>(library.dli_fbase) : 0;
}

}  // namespace

const std::string& compiler_version() {
  return made_once([] {
    const Uninterruptible while_locked;
    const host::Finished finished = host::run({compiler(), "--version"});
    if (!finished.succeeded) {
      fail<DeviceError>("planish", "running shaders on 'sim' or 'cpu' needs a C++20 compiler (",
                        finished.output,
                        "). Install one, with 'apt install g++' or 'xcode-select --install', "
                        "or name it in PLANISH_CXX");
    }
    return new std::string(finished.output.substr(0, finished.output.find('\n')));
  });
}

std::shared_ptr<const Module> Module::of(const gpu::KernelSpec& spec, Mode mode) {
  Cache& modules = made_once([] { return new Cache("sim modules", kModuleCacheBytes); });
  // A module that a forked child inherits may be in use for ever.
  const std::string name =
      concatenate(fork_generation(), key_of(mode), spec.shader, ":", spec.entry, ":", spec.source);
  if (auto found = modules.find(name)) return std::static_pointer_cast<const Module>(found);

  msl::Adapted adapted = msl::adapt(spec, msl::Target::sim);
  if (mode == Mode::checked) adapted.program.insert(0, "#define MSL_CHECKED\n");
  const Words flags = compiler_flags(mode);
  std::string key = compiler_version();
  for (const std::string& flag : flags) key += " " + flag;
  const std::string image =
      host::cached_on_disk(key + "\n" + adapted.program, [&] { return compile(adapted, flags); });
  auto module = std::make_shared<Module>(adapted.entry, mode, image);
  modules.insert(name, module, 2 * image.size() + name.size());
  return module;
}

// A private copy is loaded, so nothing that happens to the cache can reach running code.
Module::Module(msl::EntryPoint entry, Mode mode, const std::string& image)
    : library_(host::TemporaryFolder().add("shader.so", image)),
      image_(mode == Mode::checked ? image : ""),
      entry(std::move(entry)),
      mode(mode),
      base(base_of(element_bytes)) {}

bool Module::holds(const void* address) const { return base_of(address) == base; }

// addr2line lists the calls that were inlined there, innermost first.
std::string Module::line_of(uint32_t code) const {
  const host::TemporaryFolder folder;
  std::ostringstream call;
  call << std::hex << code - 1;
  std::istringstream lines(
      host::run({"addr2line", "-i", "-e", folder.add("shader.so", image_), call.str()}).output);
  for (std::string line; std::getline(lines, line);) {
    const size_t colon = line.rfind(':');
    const long number = std::strtol(line.c_str() + colon + 1, nullptr, 10);
    const bool is_ours = line.find("msl/stdlib/") != std::string::npos ||
                         line.find("custom/prelude.h") != std::string::npos;
    if (colon == std::string::npos || number == 0 || is_ours) continue;
    const size_t name = line.rfind('/', colon) + 1;
    return concatenate(" on line ", number, " of ", line.substr(name, colon - name));
  }
  return " on an unknown line (finding it takes addr2line)";
}

}  // namespace planish::sim
