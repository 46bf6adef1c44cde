// Shows what the drivers make of the shaders. It needs no GPU.
#include <fstream>
#include <iostream>

#include "core/parallel.h"
#include "drivers/cuda/nvrtc.h"
#include "drivers/host/process.h"
#include "drivers/msl/adapt.h"
#include "drivers/msl/sources.h"
#include "planish/planish.h"

namespace {

using namespace planish;

constexpr std::string_view kUsage = R"(usage:
  planish_shader list                     every shader and entry point
  planish_shader sim SHADER ENTRY         the C++ that sim compiles
  planish_shader cuda SHADER ENTRY        the C++ that NVRTC compiles
  planish_shader cuda SHADER ENTRY THREADS [CONSTANT...] [-o FILE]
                                          registers and spills on an H100; FILE gets the cubin;
                                          SHADER may be the path of a .metal file
  planish_shader cuda-all [ARCHITECTURE]  compiles every entry point, with each constant 1, for 90
)";

constexpr int kNewestCuda = 13;
constexpr int kHopper = 90;

struct Listed {
  std::string_view shader;
  std::string entry;
};

std::vector<Listed> every_entry_point() {
  constexpr std::string_view kExtension = ".metal";
  std::vector<Listed> all;
  for (const msl::EmbeddedFile& file : msl::embedded_sources()) {
    if (!file.path.ends_with(kExtension)) continue;
    const std::string_view shader = file.path.substr(0, file.path.size() - kExtension.size());
    for (const auto& entry : msl::read_signature(msl::shader_source({shader})).entry_points) {
      all.push_back({shader, entry.name});
    }
  }
  return all;
}

// Empty for one of the library's own.
std::string source_of(const std::string& shader) {
  return shader.ends_with(".metal") ? host::read_file(shader).value_or("") : "";
}

void report_on_cuda(const std::vector<std::string>& words) {
  const std::string source = source_of(words[1]);
  gpu::KernelSpec spec{words[1], words[2], {}, static_cast<uint32_t>(std::stoul(words[3])), source};
  size_t next = 4;
  for (; next < words.size() && words[next] != "-o"; ++next)
    spec.constants.push_back(std::stol(words[next]));
  if (const size_t slash = words[3].find('/'); slash != std::string::npos) {
    spec.registers = std::stoul(words[3].substr(slash + 1));
  }
  const cuda::Compiled compiled = cuda::Nvrtc(kNewestCuda, kHopper).compile(spec, true);
  std::cout << compiled.log;
  if (next + 1 < words.size()) std::ofstream(words[next + 1], std::ios::binary) << compiled.image;
}

void compile_all_for_cuda(int architecture) {
  constexpr double kCompileNanoseconds = 2e8;
  const cuda::Nvrtc nvrtc(kNewestCuda, architecture);
  const std::vector<Listed> all = every_entry_point();
  parallel_for(std::ssize(all), kCompileNanoseconds, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      nvrtc.compile({all[i].shader, all[i].entry, std::vector<uint32_t>(64, 1)});
    }
  });
  std::cout << all.size() << " entry points compile with " << nvrtc.version() << "\n";
}

bool run(const std::vector<std::string>& words) {
  const std::string command = words.empty() ? "" : words[0];
  if (command == "list") {
    for (const auto& [shader, entry] : every_entry_point())
      std::cout << shader << " " << entry << "\n";
  } else if ((command == "sim" || command == "cuda") && words.size() == 3) {
    const msl::Target target = command == "sim" ? msl::Target::sim : msl::Target::cuda;
    std::cout << msl::adapt({.shader = words[1], .entry = words[2], .source = source_of(words[1])},
                            target)
                     .program;
  } else if (command == "cuda" && words.size() >= 4) {
    report_on_cuda(words);
  } else if (command == "cuda-all") {
    compile_all_for_cuda(words.size() > 1 ? std::stoi(words[1]) : kHopper);
  } else {
    std::cerr << kUsage;
    return false;
  }
  return true;
}

}  // namespace

int main(int count, char** arguments) {
  try {
    planish::set_package_folders({PLANISH_PACKAGES});
    return run({arguments + 1, arguments + count}) ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
