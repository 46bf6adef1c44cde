// Libraries, functions and pipelines, which the simulator compiles.
#include <map>
#include <vector>

#include "drivers/msl/sources.h"
#include "metal.h"

namespace stand_in {
namespace {

constexpr Word kMetal31 = 3 << 16 | 1;
constexpr Word kMetal32 = 3 << 16 | 2;
constexpr Word kMetal40 = 4 << 16;
constexpr std::string_view kMetallibMagic = "MTLB";
const std::map<std::string_view, Word> kDataTypes = {{"int", 29}, {"uint", 33}, {"bool", 53}};

Word fail_with(Word error_out, const std::string& reason) {
  *reinterpret_cast<Word*>(error_out) = autoreleased_error(reason);
  return 0;
}

struct CompileOptions final : Object {
  std::string_view kind() const override { return "MTLCompileOptions"; }

  Reply receive(const Message& message) override {
    const auto& [selector, words, triples] = message;
    if (selector == "setLanguageVersion:") return language = words[0];
    if (selector == "setFastMathEnabled:") {
      // From macOS 15 this leaves the functions fast.
      fast_operations = static_cast<uint8_t>(words[0]) != 0;
      if (macos_version() < 15) fast_functions = fast_operations;
      return 0;
    }
    if (macos_version() < 15) return std::nullopt;
    if (selector == "setMathMode:") return fast_operations = words[0] != 0;
    if (selector == "setMathFloatingPointFunctions:") return fast_functions = words[0] == 0;
    return std::nullopt;
  }

  Word language = 0;
  bool fast_operations = true;
  bool fast_functions = true;
};

struct ConstantValues final : Object {
  std::string_view kind() const override { return "MTLFunctionConstantValues"; }

  Reply receive(const Message& message) override {
    if (message.selector != "setConstantValue:type:atIndex:") return std::nullopt;
    const auto [address, type, index, unused] = message.words;
    const bool is_bool = type == kDataTypes.at("bool");
    types[index] = type;
    values.resize(std::max<size_t>(values.size(), index + 1));
    values[index] = is_bool ? *reinterpret_cast<const bool*>(address)
                            : *reinterpret_cast<const uint32_t*>(address);
    return 0;
  }

  std::map<Word, Word> types;
  std::vector<uint32_t> values;
};

// One of the library's own has only a name, so that it shares the simulator's compiled code.
struct Shader {
  std::string name;
  std::string source;
};

struct Function final : Object {
  std::string_view kind() const override { return "MTLFunction"; }

  Shader shader;
  msl::EntryPoint entry;
  std::vector<uint32_t> constants;
};

struct PipelineDescriptor final : Object {
  std::string_view kind() const override { return "MTLComputePipelineDescriptor"; }

  Reply receive(const Message& message) override {
    if (message.selector == "setMaxTotalThreadsPerThreadgroup:") return threads = message.words[0];
    if (message.selector != "setComputeFunction:") return std::nullopt;
    function = as<Function>(message.words[0]);
    return 0;
  }

  std::shared_ptr<Function> function;
  Word threads = 0;
};

struct Library final : Object {
  explicit Library(Shader from)
      : shader(std::move(from)),
        signature(msl::read_signature(
            msl::shader_source({.shader = shader.name, .source = shader.source}))) {}
  std::string_view kind() const override { return "MTLLibrary"; }

  Reply receive(const Message& message) override {
    if (message.selector != "newFunctionWithName:constantValues:error:") return std::nullopt;
    const auto given = as<ConstantValues>(message.words[1]);
    for (const auto& [name, type, index] : signature.constants) {
      require(given->types.contains(index), "the function constant ", name, " has no value");
      require(given->types[index] == kDataTypes.at(type), "the function constant ", name,
              " has the wrong type");
    }
    for (const msl::EntryPoint& entry : signature.entry_points) {
      if (entry.name != text_of(message.words[0])) continue;
      auto function = std::make_shared<Function>();
      function->shader = shader;
      function->entry = entry;
      function->constants = given->values;
      return owned(function);
    }
    return fail_with(message.words[2], "no such function");
  }

  Shader shader;
  msl::Signature signature;
};

std::vector<std::string_view> own_shaders() {
  std::vector<std::string_view> names;
  for (const auto& [path, contents] : msl::embedded_sources()) {
    if (path.ends_with(".metal")) names.push_back(path.substr(0, path.rfind('.')));
  }
  return names;
}

Word compile(const std::string& source, const CompileOptions& options, Word error_out) {
  Shader shader{"source", source};
  for (const std::string_view name : own_shaders()) {
    if (source == msl::shader_source({name})) shader = {std::string(name), ""};
  }
  const Word newest = macos_version() >= 26   ? kMetal40
                      : macos_version() >= 15 ? kMetal32
                                              : kMetal31;
  const Word wanted = shader.source.empty() ? kMetal31 : newest;
  require(options.language == wanted, "the language version is not Metal ", wanted >> 16, ".",
          wanted & 0xffff);
  require(!shader.source.empty() || !(options.fast_operations || options.fast_functions),
          "fast math is on for ", shader.name);
  // Success comes with an error object if there were warnings.
  fail_with(error_out, "a warning");
  return owned(std::make_shared<Library>(shader));
}

// `told` is 0 if the size of a group is not given.
Word new_pipeline(const Function& function, Word told, Word error_out) {
  const Word most = setting("max-threads").value_or(gpu::kMaxThreadsPerGroup);
  if (told > most) return fail_with(error_out, "the group is too large");
  if (setting("nil-pipelines") || (told == 0 && setting("needs-group-size")))
    return fail_with(error_out, "the compiler gave up");
  auto state = std::make_shared<PipelineState>();
  const uint32_t threads = told != 0 ? told : most;
  state->pipeline = simulator().build({function.shader.name, function.entry.name,
                                       function.constants, threads, function.shader.source});
  state->entry = function.entry;
  return owned(state);
}

}  // namespace

Reply PipelineState::receive(const Message& message) {
  if (message.selector == "maxTotalThreadsPerThreadgroup") return pipeline->max_threads();
  if (message.selector == "threadExecutionWidth") return gpu::kSimdWidth;
  // The simulator finds out, and applies the limit, when it runs.
  if (message.selector == "staticThreadgroupMemoryLength") return 0;
  return std::nullopt;
}

Reply shader_message(const Message& message) {
  const auto& [selector, words, triples] = message;
  const bool is_compile = selector == "newLibraryWithSource:options:error:";
  const bool is_described =
      selector == "newComputePipelineStateWithDescriptor:options:reflection:error:";
  const Word error_out = words[is_described ? 3 : is_compile ? 2 : 1];
  try {
    if (is_compile) return compile(text_of(words[0]), *as<CompileOptions>(words[1]), error_out);
    if (selector == "newComputePipelineStateWithFunction:error:")
      return new_pipeline(*as<Function>(words[0]), 0, error_out);
    if (is_described) {
      const auto descriptor = as<PipelineDescriptor>(words[0]);
      require(descriptor->function != nullptr, "a descriptor has no function");
      return new_pipeline(*descriptor->function, descriptor->threads, error_out);
    }
  } catch (const planish::KernelError& error) {
    return fail_with(error_out, error.what());
  }
  if (selector != "newLibraryWithData:error:") return std::nullopt;
  const std::string& metallib = text_of(words[0]);
  require(metallib.starts_with(kMetallibMagic), "the data is not a metallib");
  return owned(std::make_shared<Library>(Shader{metallib.substr(kMetallibMagic.size()), ""}));
}

Reply metal_class_message(std::string_view name, const Message& message) {
  if (message.selector != "alloc") return std::nullopt;
  if (name == "MTLCompileOptions") return owned(std::make_shared<CompileOptions>());
  if (name == "MTLComputePipelineDescriptor") return owned(std::make_shared<PipelineDescriptor>());
  if (name == "MTLFunctionConstantValues") return owned(std::make_shared<ConstantValues>());
  return std::nullopt;
}

}  // namespace stand_in

// In place of the table that a Mac's build generates. A metallib here is just its shader's name.
std::span<const planish::msl::EmbeddedFile> planish::msl::embedded_metallibs() {
  static const std::vector<EmbeddedFile> files = [] {
    std::vector<EmbeddedFile> all;
    for (const std::string_view name : stand_in::own_shaders()) {
      all.push_back({name, *new std::string(concatenate(stand_in::kMetallibMagic, name))});
    }
    return all;
  }();
  return std::span(files).first(stand_in::setting("metallibs") ? files.size() : 0);
}
