// conv1d, conv_transpose1d and their prepared layers.
#include "cpu/conv/conv.h"

#include "core/fail.h"
#include "gpu/conv/conv.h"
#include "ops/call.h"
#include "ops/conv/layer.h"
#include "ops/convert.h"

namespace planish {
namespace conv {
namespace {

using Window = ConvLayer::State::Window;

// One core does about this many multiply-adds in a nanosecond, and moves this many values.
constexpr double kProductsPerNanosecond = 50;
constexpr double kValuesPerNanosecond = 4;

DType sum_dtype(DType dtype) { return dtype == DType::float64 ? dtype : DType::float32; }

Workload workload_of(const Setup& setup, const Array& x, int64_t output_frames, DType dtype) {
  const Shape& shape = setup.shape;
  const double batch = x.rank() == 3 ? static_cast<double>(x.shape()[0]) : 1;
  const double values = batch * shape.groups * shape.outputs * output_frames;
  const double products =
      values * shape.inputs * shape.taps / (shape.transposed ? shape.stride : 1);
  return {products / kProductsPerNanosecond + values / kValuesPerNanosecond,
          dtype == DType::float64, (static_cast<double>(x.size()) + values) * bits_of(dtype) / 8};
}

// `stage(array, dtype)` gives a dense array of that dtype on the device.
template <class Stage>
Filter make_filter(const Setup& setup, const Array& weight, const Array* bias,
                   const ConvOptions& options, Device device, DType dtype, const Stage& stage) {
  const auto fuse = [&](const Activation& activation) {
    const double usual_alpha = activation.kind == Activation::Kind::leaky_relu ? 0.01 : 1;
    FusedActivation fused{static_cast<uint32_t>(activation.kind),
                          activation.alpha.value_or(usual_alpha), std::nullopt};
    const std::optional<Array>& alphas = activation.channel_alphas;
    if (alphas && alphas->size() == 1) {
      fused.alpha = *dense_copy(alphas->to(Device::cpu), DType::float64).data<double>();
    } else if (alphas) {
      fused.channel_alphas = stage(*alphas, sum_dtype(dtype));
    }
    return fused;
  };
  const DType stored = device == Device::cpu ? sum_dtype(dtype) : dtype;
  return {.shape = setup.shape,
          .parts = parts_of(setup.shape),
          .padding_mode = setup.padding_mode,
          .algorithm = options.algorithm,
          .is_reused = false,
          .weight = stage(weight, stored),
          .bias = bias != nullptr ? std::optional(stage(*bias, stored)) : std::nullopt,
          .pre = fuse(options.pre),
          .post = fuse(options.post)};
}

Window whole_window(const Setup& setup, const Array& x) {
  setup.check_data("x", x);
  return {setup.left, setup.output_frames(x.shape()[frame_axis(x.rank(), setup.layout)])};
}

// `get_filter(call, dtype)` gives the Filter for the device and dtype that the call settles on.
template <class GetFilter>
Array convolve(const Setup& setup, const Array& x, Window window, const Array* residual,
               const Placement& placement, const GetFilter& get_filter) {
  const Dims shape = setup.output_shape(x, window.frames);
  if (residual != nullptr && residual->shape() != shape) {
    fail<ValueError>(setup.function, "residual has the shape ", residual->shape(),
                     "; the result's is ", shape);
  }
  const DType dtype = setup.result_dtype(x, residual);
  Call call(setup.function, x, placement, workload_of(setup, x, window.frames, dtype));
  const Filter& filter = get_filter(call, dtype);
  const Array& input = call.input(x, Strides::any, dtype);

  // Kernels read each value of the residual just before they write the same one of the result.
  const bool adds_in_place = residual != nullptr && placement.out != nullptr &&
                             residual->device() == call.device() && residual->dtype() == dtype &&
                             overlap_of(*residual, *placement.out) == Overlap::exact;
  std::optional<Signal> added;
  if (residual != nullptr) {
    added.emplace(adds_in_place ? *residual : call.input(*residual, Strides::any, dtype),
                  setup.layout);
  }

  const Array& output = call.output(shape, dtype);
  if (output.size() > 0) {
    const Job job{filter, {input, setup.layout}, added, {output, setup.layout}, window.lead};
    call.device() == Device::cpu ? cpu::conv::run(job) : gpu::conv::run(job);
  }
  return call.finish();
}

Array convolve_once(const Setup& setup, const Array& x, const Array& weight, const Array* bias,
                    const ConvOptions& options, const Array* residual, const Placement& placement) {
  return convolve(setup, x, whole_window(setup, x), residual, placement,
                  [&](Call& call, DType dtype) {
                    return make_filter(setup, weight, bias, options, call.device(), dtype,
                                       [&](const Array& array, DType wanted) {
                                         return call.input(array, Strides::dense, wanted);
                                       });
                  });
}

const Filter& prepared_filter(const ConvLayer::State& layer, Device device, DType dtype) {
  const std::pair key(device, device == Device::cpu ? sum_dtype(dtype) : dtype);
  {
    const std::scoped_lock lock(tables_mutex());
    if (const auto found = layer.filters.find(key); found != layer.filters.end()) {
      return *found->second;
    }
  }
  const auto stage = [device](const Array& array, DType wanted) {
    return (array.dtype() == wanted ? array : dense_copy(array, wanted)).to(device);
  };
  const Array* bias = layer.bias ? &*layer.bias : nullptr;
  const auto filter = std::make_shared<Filter>(
      make_filter(layer.setup, layer.weight, bias, layer.options, device, dtype, stage));
  filter->is_reused = true;
  const std::scoped_lock lock(tables_mutex());
  return *layer.filters.try_emplace(key, filter).first->second;
}

Array read_only_host_copy(const Array& array) {
  const Array copy = dense_copy(array.to(Device::cpu), array.dtype());
  Storage storage = copy.storage();
  storage.writable = false;
  return {std::move(storage), copy.dtype(), copy.layout()};
}

}  // namespace

}  // namespace conv

Array conv1d(const Array& x, const Array& weight, const Array* bias, const ConvOptions& options,
             const Array* residual, const Placement& placement) {
  const conv::Setup setup("conv1d", false, weight, bias, options);
  return conv::convolve_once(setup, x, weight, bias, options, residual, placement);
}

Array conv_transpose1d(const Array& x, const Array& weight, const Array* bias,
                       const ConvOptions& options, const Array* residual,
                       const Placement& placement) {
  const conv::Setup setup("conv_transpose1d", true, weight, bias, options);
  return conv::convolve_once(setup, x, weight, bias, options, residual, placement);
}

ConvLayer::ConvLayer(bool transposed, const Array& weight, const Array* bias,
                     const ConvOptions& options) {
  const conv::Setup setup(transposed ? "ConvTranspose1d" : "Conv1d", transposed, weight, bias,
                          options);
  State state{setup, conv::read_only_host_copy(weight), std::nullopt, options};
  if (bias != nullptr) state.bias = conv::read_only_host_copy(*bias);
  for (Activation* activation : {&state.options.pre, &state.options.post}) {
    std::optional<Array>& alphas = activation->channel_alphas;
    if (alphas) alphas = conv::read_only_host_copy(*alphas);
  }
  state_ = std::make_shared<const State>(std::move(state));
}

Array ConvLayer::operator()(const Array& x, const Array* residual,
                            const Placement& placement) const {
  return state_->run(x, conv::whole_window(state_->setup, x), residual, placement);
}

const Array& ConvLayer::weight() const { return state_->weight; }

const std::optional<Array>& ConvLayer::bias() const { return state_->bias; }

Array ConvLayer::State::run(const Array& x, Window window, const Array* residual,
                            const Placement& placement) const {
  return conv::convolve(setup, x, window, residual, placement,
                        [this](const Call& call, DType dtype) -> const conv::Filter& {
                          return conv::prepared_filter(*this, call.device(), dtype);
                        });
}

}  // namespace planish
