#include "drivers/sim/module.h"

#include <dlfcn.h>

#include "core/cache.h"
#include "core/fail.h"
#include "core/fork.h"
#include "core/interrupt.h"
#include "drivers/host/disk_cache.h"
#include "drivers/host/process.h"
#include "drivers/msl/compile_error.h"
#include "drivers/msl/instrument.h"

namespace planish::sim {
namespace {

using Words = std::vector<std::string>;

constexpr size_t kModuleCacheBytes = size_t{16} << 20;

constexpr const char* kFewerChecks =
    "extern \"C\" __attribute__((visibility(\"default\"))) const bool planish_fewer_checks = "
    "true;\n";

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
  flags.emplace_back("-fsanitize=thread,integer-divide-by-zero");
  if (compiler_version().find("clang") != std::string::npos) {
    flags.insert(flags.end(), {"-mllvm", "-tsan-instrument-read-before-write", "-mllvm",
                               "-tsan-instrument-func-entry-exit=0"});
  } else {
    // GCC would otherwise end a loop where it leaves an array, or never.
    flags.insert(flags.end(), {"--param=tsan-instrument-func-entry-exit=0",
                               "-fno-aggressive-loop-optimizations"});
  }
  return flags;
}

// Turns a program into the image of a shared library.
class Build {
 public:
  Build(const msl::Adapted& adapted, Words flags)
      : adapted_(adapted),
        flags_(std::move(flags)),
        program_(folder_.add("shader.cpp", adapted.program)) {}

  std::string as_it_is() {
    if (!compiles(program_)) refuse();
    return link();
  }

  // Subscripts are instrumented by what they look like. If one is mistaken for something else, the
  // kernel still runs, with fewer checks and a warning.
  std::string instrumented(msl::Probes probes) {
    const std::string path = folder_.path_of("preprocessed.ii");
    if (!succeeds({"-E", program_, "-o", path})) refuse();
    const std::string text = host::read_file(path).value_or("");
    if (compiles(folder_.add("shader.ii", msl::instrument(text, probes)))) return link();

    const std::string instrumented_output = output_;
    if (!compiles(program_)) refuse();
    const std::string fewer = msl::instrument(text, msl::Probes::statements) + kFewerChecks;
    if (probes == msl::Probes::arrays && compiles(folder_.add("shader.ii", fewer))) return link();
    fail<KernelError>(adapted_.entry.name, "is valid, but planish cannot follow its threads. ",
                      "Please report this:\n", instrumented_output);
  }

 private:
  bool succeeds(Words command) {
    command.insert(command.begin(), compiler());
    command.insert(command.end(), flags_.begin(), flags_.end());
    const host::Finished finished = host::run(command);
    output_ = finished.output;
    return finished.succeeded && !has_large_frame();
  }

  // GCC and Clang have no spelling in common that makes this warning an error.
  bool has_large_frame() const { return output_.find("-Wframe-larger-than") != std::string::npos; }

  bool compiles(const std::string& path) { return succeeds({"-c", path, "-o", object_}); }

  // A step of its own, so that the sanitizer's library is not linked.
  std::string link() {
    const std::string library = folder_.path_of("shader.so");
    const host::Finished finished = host::run({compiler(), "-shared", object_, "-o", library});
    output_ = finished.output;
    const std::optional<std::string> image = host::read_file(library);
    if (!finished.succeeded || !image) refuse();
    return *image;
  }

  [[noreturn]] void refuse() const {
    if (has_large_frame()) {
      fail<KernelError>(adapted_.entry.name, "a thread's own variables take more than ",
                        kStackBytes / 2, " bytes, which is the limit on 'sim' and 'cpu'");
    }
    fail<KernelError>(adapted_.entry.name, "does not compile:\n",
                      msl::first_error(output_, adapted_));
  }

  const msl::Adapted& adapted_;
  const Words flags_;
  const host::TemporaryFolder folder_;
  const std::string program_;
  const std::string object_ = folder_.path_of("shader.o");
  std::string output_;
};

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
  std::string key = concatenate(compiler_version(), " ", msl::kInstrumenterRevision);
  for (const std::string& flag : flags) key += " " + flag;
  const std::string image = host::cached_on_disk(key + "\n" + adapted.program, [&] {
    Build build(adapted, flags);
    if (mode == Mode::plain) return build.as_it_is();
    return build.instrumented(mode == Mode::host    ? msl::Probes::control
                              : spec.source.empty() ? msl::Probes::statements
                                                    : msl::Probes::arrays);
  });
  auto module = std::make_shared<Module>(adapted, mode, image);
  modules.insert(name, module, image.size() + adapted.source->size() + name.size());
  return module;
}

// A private copy is loaded, so nothing that happens to the cache can reach running code.
Module::Module(const msl::Adapted& adapted, Mode mode, const std::string& image)
    : library_(host::TemporaryFolder().add("shader.so", image)),
      entry(adapted.entry),
      mode(mode),
      source(adapted.source),
      warning(library_.find("planish_fewer_checks").address == nullptr
                  ? ""
                  : "its constant tables and its threads' own arrays could not be checked"),
      base(base_of(element_bytes)) {}

bool Module::holds(const void* address) const { return base_of(address) == base; }

msl::Location Module::location_of(unsigned site) const {
  if (sites_ == nullptr || site >= *site_count_) return {};
  const auto& [file, line, word, occurrence] = sites_[site];
  return {file, line, word, occurrence};
}

}  // namespace planish::sim
