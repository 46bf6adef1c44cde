#include "drivers/msl/adapt.h"

#include <algorithm>
#include <cctype>

#include "core/fail.h"
#include "drivers/msl/compile_error.h"
#include "drivers/msl/sources.h"

namespace planish::msl {
namespace {

std::string library(Target target) {
  const std::string name = target == Target::cuda ? "target_cuda.h" : "target_sim.h";
  return flatten("#include \"drivers/msl/stdlib/" + name + "\"\n" +
                     "#include \"drivers/msl/stdlib/metal_stdlib\"\n",
                 "metal_stdlib");
}

std::string bound(size_t i) { return "Bound<Parameter<" + std::to_string(i) + ">>"; }

// The call of the kernel function. `memory` spells where a buffer or threadgroup parameter is.
template <class Memory>
std::string call(const EntryPoint& entry, Memory memory) {
  std::string text = "::planish_shader::" + entry.function + "(";
  for (size_t i = 0; i < entry.parameters.size(); ++i) {
    const Parameter& parameter = entry.parameters[i];
    text += i == 0 ? "\n" : ",\n";
    if (parameter.kind == Parameter::Kind::position) {
      text += "declared_as<Parameter<" + std::to_string(i) + ">>(msl_place." + parameter.attribute +
              "())";
    } else {
      text += bound(i) + "::from(" + memory(parameter, "msl_argument" + std::to_string(i), i) + ")";
    }
  }
  return text + ");\n";
}

// A `constant T&` travels in the launch itself. Metal's compiler assumes that buffers do not
// alias; saying so of the read-only ones lets loads move ahead of stores here too.
std::string cuda_entry(const EntryPoint& entry) {
  std::string text = "extern \"C\" __global__ void __launch_bounds__(MSL_THREADS) " +
                     cuda_kernel_name(entry.name) +
                     "(const __grid_constant__ planish::shader_abi::Geometry msl_geometry";
  for (size_t i = 0; i < entry.parameters.size(); ++i) {
    const Parameter& parameter = entry.parameters[i];
    if (parameter.kind != Parameter::Kind::buffer) continue;
    const std::string element = bound(i) + "::Element";
    text += parameter.constant_reference ? ",\nconst __grid_constant__ " + element
            : parameter.read_only        ? ",\n" + element + "* __restrict__"
                                         : ",\n" + element + "*";
    text += " msl_argument" + std::to_string(i);
  }
  text += ") {\nconst Place msl_place = place_in(msl_geometry);\n";
  const auto memory = [](const Parameter& parameter, const std::string& argument, size_t) {
    if (parameter.kind == Parameter::Kind::threadgroup)
      return std::string("msl_threadgroup_memory");
    return parameter.constant_reference ? "&" + argument : argument;
  };
  return text + call(entry, memory) + "}\n";
}

std::string sim_entry(const EntryPoint& entry) {
  std::string text = "MSL_EXPORT const size_t planish_element_bytes[] = {";
  for (size_t i = 0; i < entry.parameters.size(); ++i) {
    const bool is_memory = entry.parameters[i].kind != Parameter::Kind::position;
    text += is_memory ? "element_bytes<" + bound(i) + "::Element>, " : "0, ";
  }
  text +=
      "0};\nMSL_EXPORT MSL_PROBE void planish_thread(const planish::shader_abi::Thread* "
      "msl_thread) {\n"
      "const Place msl_place{*msl_thread->geometry, triple(msl_thread->group),\n"
      "triple(msl_thread->local), triple(msl_thread->size)};\n";
  const auto memory = [](const Parameter&, const std::string&, size_t i) {
    return "msl_thread->arguments[" + std::to_string(i) + "]";
  };
  return text + call(entry, memory) + "}\n";
}

Signature signature_of(const gpu::KernelSpec& spec, std::string_view source,
                       const std::vector<Tokens>& declared) {
  try {
    return read_signature(declared);
  } catch (const KernelError&) {
    const std::optional<std::string> cause = unmatched_brace(source);
    if (cause) fail<KernelError>(spec.entry, "does not compile:\n", *cause);
    throw;
  }
}

}  // namespace

std::string cuda_kernel_name(std::string_view entry) {
  std::string name = "planish_" + std::string(entry);
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

Adapted adapt(const gpu::KernelSpec& spec, Target target) {
  const auto source = std::make_shared<const std::string>(shader_source(spec));
  std::vector<Token> tokens = tokenize(*source);
  const std::vector<Tokens> runs = code_and_directives(tokens);
  const std::vector<Tokens> declared = declarations(runs.front());
  const Signature signature = signature_of(spec, *source, declared);
  const EntryPoint& entry = signature.entry_point(spec.entry);
  rewrite_syntax(runs, target);
  std::vector<Refusal> refusals;
  if (!spec.source.empty()) {
    refusals = refuse_what_metal_lacks(tokens, runs);
    rewrite_conditionals(runs.front());
    rewrite_integer_initializers(runs.front());
    merge_address_space_overloads(runs.front());
  }
  rewrite_declarations(declared, signature, target);

  std::string program = "namespace planish_shader {\n" + library(target);
  // Apple's compiler inlines everything, and shaders rely on that to keep arrays in registers.
  if (target == Target::cuda) program += "#define inline __forceinline__\n";
  program += join(tokens);
  program +=
      "#line 1 \"entry point\"\nusing msl_kernel = decltype(&::planish_shader::" + entry.function +
      ");\nnamespace msl {\ntemplate <int I>\n"
      "using Parameter = typename decltype(nth_parameter<I>(msl_kernel()))::type;\n";
  program += target == Target::cuda ? cuda_entry(entry) : sim_entry(entry);
  return {program + "}\n}\n", entry, source, std::move(refusals)};
}

}  // namespace planish::msl
