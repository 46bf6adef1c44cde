#include "ops/custom/state.h"

#include <algorithm>
#include <climits>
#include <set>

#include "core/fail.h"
#include "drivers/driver.h"
#include "drivers/msl/tokens.h"

namespace planish {
namespace {

constexpr std::string_view kFunction = "metal_kernel";

constexpr std::string_view kVectorAttributes[] = {"dispatch_threads_per_threadgroup",
                                                  "grid_origin",
                                                  "grid_size",
                                                  "thread_position_in_grid",
                                                  "thread_position_in_threadgroup",
                                                  "threadgroup_position_in_grid",
                                                  "threadgroups_per_grid",
                                                  "threads_per_grid",
                                                  "threads_per_threadgroup"};
constexpr std::string_view kScalarAttributes[] = {"dispatch_quadgroups_per_threadgroup",
                                                  "dispatch_simdgroups_per_threadgroup",
                                                  "quadgroup_index_in_threadgroup",
                                                  "quadgroups_per_threadgroup",
                                                  "simdgroup_index_in_threadgroup",
                                                  "simdgroups_per_threadgroup",
                                                  "thread_execution_width",
                                                  "thread_index_in_quadgroup",
                                                  "thread_index_in_simdgroup",
                                                  "thread_index_in_threadgroup",
                                                  "threads_per_simdgroup"};

void check_text(std::string_view argument, std::string_view text) {
  if (const size_t at = text.find('\0'); at != std::string_view::npos) {
    fail<ValueError>(kFunction, argument, " has a NUL byte at position ", at);
  }
}

// A name that is to be given a prefix may start with a digit.
void check_identifier(std::string_view argument, std::string_view name, bool gets_prefix = false) {
  check_text(argument, name);
  const auto is_letter = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
  };
  const auto may_follow = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); };
  if (name.empty() || !(gets_prefix || is_letter(name[0])) ||
      !std::ranges::all_of(name, may_follow)) {
    fail<ValueError>(kFunction, argument, ": '", name, "' is not an identifier");
  }
}

void check_slots(std::string_view function, size_t slots) {
  if (slots > gpu::kMaxArguments) {
    fail<ValueError>(
        function, "the inputs, the outputs, and the shapes and strides that the source names take ",
        slots, " buffers, but Metal has ", gpu::kMaxArguments, " slots");
  }
}

void check_count(std::string_view function, std::string_view argument, size_t count, size_t names) {
  if (count != names)
    fail<ValueError>(function, argument, " has ", count, " items, but there are ", names, " names");
}

void check_dtype(std::string_view function, std::string_view name, DType dtype) {
  if (!metal_type(dtype).empty()) return;
  fail<TypeError>(
      function, "'", name, "' has the dtype ", dtype, ", which Metal lacks; ",
      is_double_precision(dtype) ? "convert it to single precision" : "view its bytes as uint8");
}

void check_geometry(std::string_view function, const KernelLaunch& launch) {
  const auto text = [](const std::array<int64_t, 3>& size) {
    return Dims{size[0], size[1], size[2]};
  };
  const auto [narrowest, widest] = std::ranges::minmax(launch.grid);
  if (narrowest < 0 || widest > INT_MAX) {
    fail<ValueError>(function, "each axis of grid must be from 0 to 2^31 - 1, got ",
                     text(launch.grid));
  }
  const auto& [x, y, z] = launch.threadgroup;
  // An empty grid runs nothing, and a threadgroup that is cut to fit one is empty too.
  if (std::min({x, y, z}) < std::min<int64_t>(narrowest, 1)) {
    fail<ValueError>(function, "each axis of threadgroup must be at least 1, got ",
                     text(launch.threadgroup));
  }
  if (std::max({x, y, z}) > gpu::kMaxThreadsPerGroup || x * y * z > gpu::kMaxThreadsPerGroup) {
    fail<ValueError>(function, "threadgroup ", text(launch.threadgroup), " has more than ",
                     gpu::kMaxThreadsPerGroup, " threads");
  }
  if (static_cast<double>(launch.grid[0] * launch.grid[1]) * static_cast<double>(launch.grid[2]) >=
      0x1p63) {
    fail<ValueError>(function, "grid ", text(launch.grid),
                     " has more threads than 64 bits can count");
  }
}

void check_templates(const KernelDefinition& definition, const KernelLaunch& launch) {
  for (const auto& [name, value] : launch.templates) {
    check_identifier("template", name);
    const auto uses =
        std::ranges::count(definition.input_names, name) +
        std::ranges::count(definition.output_names, name) +
        std::ranges::count(launch.templates, name, &std::pair<std::string, TemplateValue>::first);
    if (uses > 1) fail<ValueError>(definition.name, "template: '", name, "' is repeated");
    if (const DType* dtype = std::get_if<DType>(&value)) check_dtype(definition.name, name, *dtype);
  }
}

}  // namespace

std::string_view metal_type(DType dtype) {
  switch (dtype) {
    case DType::float32: return "float";
    case DType::float16: return "float16_t";
    case DType::bfloat16: return "bfloat16_t";
    case DType::int64: return "int64_t";
    case DType::int32: return "int32_t";
    case DType::int16: return "int16_t";
    case DType::int8: return "int8_t";
    case DType::uint64: return "uint64_t";
    case DType::uint32: return "uint32_t";
    case DType::uint16: return "uint16_t";
    case DType::uint8: return "uint8_t";
    case DType::complex64: return "complex64_t";
    case DType::bool_: return "bool";
    default: return "";
  }
}

MetalKernel::State::State(KernelDefinition from) : definition(std::move(from)) {
  check_identifier("name", definition.name, true);
  check_text("source", definition.source);
  check_text("header", definition.header);
  if (definition.output_names.empty()) fail<ValueError>(kFunction, "output_names is empty");
  std::set<std::string_view> declared;
  const auto declare = [&](std::string_view argument, const std::string& name) {
    check_identifier(argument, name);
    if (!declared.insert(name).second)
      fail<ValueError>(kFunction, argument, ": '", name, "' is repeated");
  };
  for (const std::string& name : definition.input_names) declare("input_names", name);
  for (const std::string& name : definition.output_names) declare("output_names", name);
  check_slots(kFunction, declared.size());

  std::set<std::string_view> words;
  for (const msl::Token& token : msl::tokenize(definition.source)) words.insert(token.text);
  names_elem_to_loc =
      (definition.header + definition.source).find("elem_to_loc") != std::string::npos;
  const auto is_wanted = [&](std::string_view name) {
    return words.contains(name) && !declared.contains(name);
  };
  for (const std::string& name : definition.input_names) {
    extras.push_back(
        {is_wanted(name + "_shape"), is_wanted(name + "_strides"), is_wanted(name + "_ndim")});
  }
  const auto add = [&](std::string_view type, std::string_view name) {
    if (is_wanted(name)) attributes += concatenate(",\n    ", type, " ", name, " [[", name, "]]");
  };
  for (const std::string_view name : kVectorAttributes) add("uint3", name);
  for (const std::string_view name : kScalarAttributes) add("uint", name);
}

size_t MetalKernel::State::slots_for(std::span<const Array* const> inputs) const {
  size_t slots = inputs.size() + definition.output_names.size();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]->rank() > 0)
      slots += int{extras[i].shape} + int{extras[i].strides} + int{extras[i].ndim};
  }
  return slots;
}

void MetalKernel::State::check(std::span<const Array* const> inputs,
                               const KernelLaunch& launch) const {
  const auto& [name, input_names, output_names, source, header, contiguous, atomic, math] =
      definition;
  check_count(name, "inputs", inputs.size(), input_names.size());
  check_count(name, "output_shapes", launch.output_shapes.size(), output_names.size());
  check_count(name, "output_dtypes", launch.output_dtypes.size(), output_names.size());
  check_geometry(name, launch);
  check_slots(name, slots_for(inputs));

  for (size_t i = 0; i < inputs.size(); ++i) {
    check_dtype(name, input_names[i], inputs[i]->dtype());
    if (extras[i].shape &&
        std::ranges::any_of(inputs[i]->shape(), [](int64_t n) { return n > INT_MAX; })) {
      fail<ValueError>(name, input_names[i], "_shape holds ints, but the shape is ",
                       inputs[i]->shape());
    }
  }
  for (size_t i = 0; i < output_names.size(); ++i) {
    const Dims& shape = launch.output_shapes[i];
    if (std::ranges::any_of(shape, [](int64_t n) { return n < 0; })) {
      fail<ValueError>(name, "output_shapes: '", output_names[i],
                       "' has a negative length: ", shape);
    }
    check_dtype(name, output_names[i], launch.output_dtypes[i]);
  }
  check_templates(definition, launch);
}

}  // namespace planish
