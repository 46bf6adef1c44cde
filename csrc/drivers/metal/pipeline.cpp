#include "drivers/metal/pipeline.h"

#include <dispatch/dispatch.h>

#include "core/arithmetic.h"
#include "core/cache.h"
#include "drivers/msl/sources.h"

namespace planish::metal {
namespace {

constexpr size_t kLibraryCacheBytes = size_t{16} << 20;

struct Library {
  std::shared_ptr<MTL::Library> functions;
  msl::Signature signature;
  size_t source_bytes;

  // Metal does not say; compiled code is of the order of its source.
  size_t bytes() const { return source_bytes; }
};

NS::String* to_string(std::string_view text) {
  return required(NS::String::string(std::string(text).c_str(), NS::UTF8StringEncoding),
                  "a string");
}

bool has_macos(NS::Integer major) {
  return NS::ProcessInfo::processInfo()->isOperatingSystemAtLeastVersion({major, 0, 0});
}

// Our shaders are checked as Metal 3.1. A user's kernel gets the newest that the system has.
MTL::LanguageVersion language_for(const gpu::KernelSpec& spec) {
  if (spec.source.empty() || !has_macos(15)) return MTL::LanguageVersion3_1;
  return has_macos(26) ? MTL::LanguageVersion4_0 : MTL::LanguageVersion3_2;
}

// Fast math is the default, and macOS 15 split its switch in two.
void set_math_mode(MTL::CompileOptions* options, MathMode math) {
  const bool fast = math == MathMode::fast;
  if (!has_macos(15)) {
    options->setFastMathEnabled(fast);
    return;
  }
  const MTL::MathMode careful = math == MathMode::safe ? MTL::MathModeSafe : MTL::MathModeRelaxed;
  options->setMathMode(fast ? MTL::MathModeFast : careful);
  options->setMathFloatingPointFunctions(fast ? MTL::MathFloatingPointFunctionsFast
                                              : MTL::MathFloatingPointFunctionsPrecise);
}

MTL::Library* compile(MTL::Device* device, const std::string& source, const gpu::KernelSpec& spec,
                      NS::Error** error) {
  const auto options = NS::TransferPtr(required(MTL::CompileOptions::alloc()->init(), "options"));
  options->setLanguageVersion(language_for(spec));
  set_math_mode(options.get(), spec.math);
  return device->newLibrary(to_string(source), options.get(), error);
}

MTL::Library* load(MTL::Device* device, std::string_view metallib, NS::Error** error) {
  dispatch_data_t data = dispatch_data_create(metallib.data(), metallib.size(), nullptr,
                                              DISPATCH_DATA_DESTRUCTOR_DEFAULT);
  MTL::Library* library = device->newLibrary(data, error);
  dispatch_release(data);
  return library;
}

Library make_library(MTL::Device* device, const gpu::KernelSpec& spec) {
  const std::string source = msl::shader_source(spec);
  const msl::EmbeddedFile* metallib =
      spec.source.empty() ? msl::find_file(msl::embedded_metallibs(), spec.shader) : nullptr;
  NS::Error* error = nullptr;
  auto functions = share(metallib != nullptr ? load(device, metallib->contents, &error)
                                             : compile(device, source, spec, &error));
  // A warning sets `error` too.
  if (!functions) fail<KernelError>(spec.entry, "does not compile for 'metal':\n", describe(error));
  return {std::move(functions), msl::read_signature(source), source.size()};
}

// Metal wants every constant that a function uses, each with its declared type.
NS::SharedPtr<MTL::FunctionConstantValues> constant_values(const msl::Signature& signature,
                                                           const gpu::KernelSpec& spec) {
  auto values =
      NS::TransferPtr(required(MTL::FunctionConstantValues::alloc()->init(), "constants"));
  for (const auto& [name, type, index] : signature.constants) {
    const uint32_t value = index < spec.constants.size() ? spec.constants[index] : 0;
    const bool truth = value != 0;
    const NS::UInteger position = index;
    if (type == "bool") {
      values->setConstantValue(&truth, MTL::DataTypeBool, position);
    } else if (type == "int" || type == "uint") {
      values->setConstantValue(&value, type == "int" ? MTL::DataTypeInt : MTL::DataTypeUInt,
                               position);
    } else {
      fail<KernelError>(spec.entry, "the function constant ", name, " must be a uint, int or bool");
    }
  }
  return values;
}

// Told the size of its groups, the compiler can give each thread as many registers as that leaves.
// If it refuses the size, a pipeline without one says what it does allow.
MTL::ComputePipelineState* make_state(MTL::Device* device, const MTL::Function* function,
                                      uint32_t threads, NS::Error** error) {
  const auto descriptor =
      NS::TransferPtr(required(MTL::ComputePipelineDescriptor::alloc()->init(), "a descriptor"));
  descriptor->setComputeFunction(function);
  descriptor->setMaxTotalThreadsPerThreadgroup(round_up(threads, gpu::kSimdWidth));
  MTL::ComputePipelineState* state =
      device->newComputePipelineState(descriptor.get(), MTL::PipelineOptionNone, nullptr, error);
  return state != nullptr ? state : device->newComputePipelineState(function, error);
}

}  // namespace

Pipeline build_pipeline(MTL::Device* device, const gpu::KernelSpec& spec) {
  Cache& libraries = made_once([] { return new Cache("metal libraries", kLibraryCacheBytes); });
  const std::string key = concatenate(spec.shader, ":", key_of(spec.math), spec.source);
  const auto library = libraries.get<Library>(key, [&] { return make_library(device, spec); });

  Pipeline pipeline;
  pipeline.entry = library->signature.entry_point(spec.entry);
  const auto constants = constant_values(library->signature, spec);
  NS::Error* error = nullptr;
  const auto function = NS::TransferPtr(
      library->functions->newFunction(to_string(spec.entry), constants.get(), &error));
  if (function) pipeline.state = share(make_state(device, function.get(), spec.threads, &error));
  if (!pipeline.state)
    fail<KernelError>(spec.entry, "has no pipeline on 'metal': ", describe(error));

  if (pipeline.state->threadExecutionWidth() != gpu::kSimdWidth) {
    fail<DeviceError>(spec.entry, "needs SIMD-groups of ", gpu::kSimdWidth,
                      " threads, as on Apple silicon");
  }
  pipeline.thread_limit = pipeline.state->maxTotalThreadsPerThreadgroup();
  pipeline.static_bytes = pipeline.state->staticThreadgroupMemoryLength();
  return pipeline;
}

}  // namespace planish::metal
