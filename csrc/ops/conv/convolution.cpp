// What a convolution's function, layer and stream share: its shapes, its reach in time, and the
// way to the kernels.
#include "core/fail.h"
#include "cpu/conv/conv.h"
#include "cpu/conv/plan.h"
#include "gpu/conv/conv.h"
#include "ops/activation.h"
#include "ops/choices.h"
#include "ops/conv/layer.h"
#include "ops/device_choice.h"

namespace planish::conv {
namespace {

// One core does about this many multiply-adds in a nanosecond, and moves this many values.
constexpr double kProductsPerNanosecond = 50;
constexpr double kValuesPerNanosecond = 4;

// By the CPU's planner, whose methods may take a small part of the direct sum's time.
double planned_nanoseconds(const Setup& setup, const Array& x, const Spec& result) {
  const Filter filter{.shape = setup.shape,
                      .parts = parts_of(setup.shape),
                      .padding_mode = setup.padding_mode,
                      .algorithm = ConvAlgorithm::automatic,
                      .is_reused = true,
                      .weight = outline({{}, DType::float32})};
  const Array y = outline(result);
  const Job job{filter, {x, setup.layout}, std::nullopt, {y, setup.layout}, setup.left};
  const auto plans = cpu::conv::plans_for(job, 0, cpu::profile());
  if (plans->whole) return plans->whole->nanoseconds;
  double nanoseconds = 0;
  for (const cpu::conv::Plan& plan : plans->parts) nanoseconds += plan.nanoseconds;
  return nanoseconds;
}

Workload workload_of(const Setup& setup, const Array& x, const Spec& result) {
  const Shape& shape = setup.shape;
  const double values = result.size();
  const double products =
      values * shape.inputs * shape.taps / (shape.transposed ? shape.stride : 1);
  Workload workload{products / kProductsPerNanosecond + values / kValuesPerNanosecond,
                    result.dtype == DType::float64,
                    (static_cast<double>(x.size()) + values) * bits_of(result.dtype) / 8,
                    kConvFamily};
  const bool is_on_host = x.device() == Device::cpu || is_placeholder(&x);
  if (is_on_host && may_be_moved(workload)) {
    workload.cpu_nanoseconds = planned_nanoseconds(setup, x, result);
  }
  return workload;
}

const Array* residual_of(Operands inputs) { return inputs.size() > 1 ? inputs[1] : nullptr; }

}  // namespace

Signature Convolution::infer(Operands inputs, const Stretch& stretch) const {
  const Array& x = *inputs[0];
  const Array* residual = residual_of(inputs);
  setup.check_data(stretch.frames ? "chunk" : "x", x);
  const int64_t length = x.shape()[frame_axis(x.rank(), setup.layout)];
  const int64_t frames = stretch.frames ? *stretch.frames : setup.output_frames(length);
  Signature signature{{setup.output_shape(x, frames), setup.result_dtype(x, residual)}};
  if (residual != nullptr && residual->shape() != signature.result.shape) {
    fail<ValueError>(name, "residual has the shape ", residual->shape(), "; the result's is ",
                     signature.result.shape);
  }
  signature.workload = workload_of(setup, x, signature.result);
  return signature;
}

void Convolution::run_filter(Call& call, Operands inputs, const Filter& filter,
                             const Surroundings& around) const {
  const DType dtype = call.result().dtype;
  const Array& input = call.input(*inputs[0], Strides::any, dtype);

  // Kernels read each value of the residual just before they write the same one of the result.
  std::optional<Signal> added;
  if (const Array* residual = residual_of(inputs)) {
    const bool is_out = call.out() != nullptr && residual->device() == call.device() &&
                        residual->dtype() == dtype &&
                        overlap_of(*residual, *call.out()) == Overlap::exact;
    added.emplace(is_out ? *residual : call.input(*residual, Strides::any, dtype), setup.layout);
  }

  const Array& output = call.output();
  if (output.size() == 0) return;
  const auto& [first_input, first_output, frames, carry] = call.stretch();
  const int64_t stride = setup.shape.stride;
  const int64_t lead = setup.left + (setup.shape.transposed ? first_output - first_input * stride
                                                            : first_input - first_output * stride);
  const Job job{filter, {input, setup.layout}, added,       {output, setup.layout},
                lead,   around.before,         around.after};
  call.device() == Device::cpu ? cpu::conv::run(job, around.other_weight_bytes)
                               : gpu::conv::run(job);
}

std::vector<Keyword> Convolution::keywords_with(Keyword::Value weight, Keyword::Value bias,
                                                const ConvOptions& options) const {
  std::vector<Keyword> keywords = {{"x", Keyword::Operand{0}},
                                   {"residual", Keyword::Operand{1}},
                                   {"weight", std::move(weight)},
                                   {"bias", std::move(bias)},
                                   {"stride", options.stride},
                                   {"padding", Dims{setup.left, setup.right}},
                                   {"dilation", options.dilation},
                                   {"groups", options.groups},
                                   {"padding_mode", name_in(kPaddingModes, options.padding_mode)},
                                   {"layout", name_in(kLayouts, options.layout)},
                                   {"pre", keyword_of(options.pre)},
                                   {"post", keyword_of(options.post)},
                                   {"algorithm", name_in(kAlgorithms, options.algorithm)}};
  if (setup.shape.transposed) keywords.push_back({"output_padding", options.output_padding});
  return keywords;
}

std::optional<int> Convolution::source_axis(Operands inputs, int input, int axis) const {
  const std::optional<Sliding> along = sliding(inputs);
  if (!along || axis != along->result_axis) return std::nullopt;
  return input < 2 ? axis : kNoAxis;
}

// Circular padding needs the end of the input at its start.
std::optional<Sliding> Convolution::sliding(Operands inputs) const {
  if (setup.padding_mode == PaddingMode::circular) return std::nullopt;
  const int axis = frame_axis(inputs[0]->rank(), setup.layout);
  return Sliding{axis, axis, setup.result_dtype(*inputs[0], residual_of(inputs))};
}

int64_t Convolution::frames_ready(int64_t seen) const {
  const Shape& shape = setup.shape;
  if (shape.transposed) {
    if (seen == 0) return 0;
    const int64_t past_last_input = shape.span() + 1 + setup.output_padding - setup.right;
    const int64_t end = (seen - 1) * shape.stride + std::min(shape.stride, past_last_input);
    return std::max<int64_t>(end - setup.left, 0);
  }
  const int64_t padding_needs = setup.padding_mode == PaddingMode::reflect     ? setup.left + 1
                                : setup.padding_mode == PaddingMode::replicate ? 1
                                                                               : 0;
  const int64_t slack = setup.left + seen - shape.span() - 1;
  return seen < padding_needs || slack < 0 ? 0 : slack / shape.stride + 1;
}

int64_t Convolution::first_needed(int64_t seen, int64_t made) const {
  const Shape& shape = setup.shape;
  const int64_t first = shape.transposed ? (made + setup.left - shape.span()) / shape.stride
                                         : made * shape.stride - setup.left;
  const int64_t kept = setup.padding_mode == PaddingMode::reflect ? setup.right + 1 : 1;
  return std::min(first, seen - kept);
}

}  // namespace planish::conv
