#include "ops/custom/binding.h"

#include <cstring>

#include "core/fail.h"
#include "gpu/context.h"

namespace planish {
namespace {

// A parameter's type, and then its value.
std::pair<std::string_view, std::string> spell(const TemplateValue& value) {
  if (const bool* truth = std::get_if<bool>(&value)) return {"bool", *truth ? "true" : "false"};
  if (const int* number = std::get_if<int>(&value)) return {"int", std::to_string(*number)};
  return {"typename", std::string(metal_type(std::get<DType>(value)))};
}

}  // namespace

KernelBinding::KernelBinding(const MetalKernel::State& kernel) : kernel_(kernel) {
  arguments_.reserve(gpu::kMaxArguments);
}

void KernelBinding::add(std::string_view declaration, const gpu::Argument& argument) {
  parameters_.append(arguments_.empty() ? "\n    " : ",\n    ").append(declaration);
  parameters_.append(" [[buffer(").append(std::to_string(arguments_.size())).append(")]]");
  arguments_.push_back(argument);
}

void KernelBinding::add_values(std::string_view name, const Array& host) {
  const size_t element = bits_of(host.dtype()) / 8;
  const std::span bytes(bytes_.emplace_front().data(), host.size() * element);
  std::memcpy(bytes.data(), host.data(), bytes.size());
  const gpu::Argument argument{
      nullptr, bytes,
      &views_.emplace_front(gpu::View{std::string(name), element, 0, bytes.size(), 0})};
  const std::string_view type = metal_type(host.dtype());
  if (host.rank() == 0) return add(concatenate("const constant ", type, "& ", name), argument);
  add(concatenate("const constant PlanishValues<", type, ", ", host.size(), ">& planish_", name),
      argument);
  locals_ += concatenate("  const constant ", type, "* ", name, " = planish_", name, ".values;\n");
}

gpu::Argument KernelBinding::whole_buffer(const std::string& name, const Array& array) {
  if (array.device() == Device::cpu)
    return {&host_buffers_.emplace_front(gpu::Buffer{array.data()})};
  gpu::Argument argument = gpu::buffer_of(array);
  if (array.device() == Device::sim) {
    const size_t element = bits_of(array.dtype()) / 8;
    const auto [first, last] = array.layout().extent();
    argument.view = &views_.emplace_front(gpu::View{name, element, first * element, last * element,
                                                    array.offset() * int64_t(element)});
  }
  return argument;
}

void KernelBinding::add_input(const std::string& name, const Array& array) {
  const std::string type =
      concatenate(array.size() < kConstantElements ? "const constant " : "const device ",
                  metal_type(array.dtype()));
  const bool has_offset = array.device() != Device::cpu && array.offset() != 0;
  if (array.rank() > 0 && !has_offset)
    return add(concatenate(type, "* ", name), whole_buffer(name, array));

  add(concatenate(type, "* planish_", name), whole_buffer(name, array));
  const std::string offset =
      has_offset ? concatenate("msl_offsets.values[", offsets_.size(), "]") : "0";
  if (has_offset) offsets_.push_back(array.offset());
  locals_ += array.rank() == 0
                 ? concatenate("  ", type, "& ", name, " = planish_", name, "[", offset, "];\n")
                 : concatenate("  ", type, "* ", name, " = planish_", name, " + ", offset, ";\n");
}

void KernelBinding::add_output(const std::string& name, const Array& array) {
  const std::string_view type = metal_type(array.dtype());
  add(kernel_.definition.atomic_outputs ? concatenate("device atomic<", type, ">* ", name)
                                        : concatenate("device ", type, "* ", name),
      whole_buffer(name, array));
}

void KernelBinding::add_extras(size_t input, const Array& array) {
  if (array.rank() == 0) return;
  const std::string& name = kernel_.definition.input_names[input];
  const MetalKernel::State::Extras& wanted = kernel_.extras[input];
  const int32_t rank = array.rank();
  if (wanted.shape) {
    const std::vector<int32_t> shape(array.shape().begin(), array.shape().end());
    add_values(name + "_shape", Array::wrap(shape.data(), DType::int32, {rank}));
  }
  if (wanted.strides)
    add_values(name + "_strides", Array::wrap(array.strides().begin(), DType::int64, {rank}));
  if (wanted.ndim) add_values(name + "_ndim", Array::wrap(&rank, DType::int32, {}));
}

// It is always a template, since only an instantiation can be given the user's name for the host.
std::string KernelBinding::finish(const KernelLaunch& launch) {
  if (!offsets_.empty()) {
    add(concatenate("const constant PlanishValues<int64_t, ", offsets_.size(), ">& msl_offsets"),
        {nullptr, std::as_bytes(std::span(offsets_))});
  }
  const KernelDefinition& definition = kernel_.definition;
  const std::string function = "custom_kernel_" + definition.name;
  std::string declared;
  std::string instance = function + "<";
  for (const auto& [name, value] : launch.templates) {
    const auto [type, text] = spell(value);
    declared += concatenate(type, " ", name, ", ");
    instance += text + ", ";
  }
  instance += "0>";

  // clang-format off
  return concatenate(
      "#include \"custom/prelude.h\"\n"
      "#line 1 \"header\"\n", definition.header, "\n\n"
      "#line 1 \"signature\"\n"
      "template <", declared, "int>\n"
      "kernel void ", function, "(", parameters_, kernel_.attributes, ") {\n", locals_,
      "#line 1 \"source\"\n", definition.source, "\n\n}\n"
      "template [[host_name(\"", definition.name, "\")]] "
      "kernel decltype(", instance, ") ", instance, ";\n");
  // clang-format on
}

}  // namespace planish
