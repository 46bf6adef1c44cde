#include "ops/norm.h"

#include <cmath>

#include "core/views.h"
#include "cpu/norm/norm.h"
#include "gpu/norm/norm.h"
#include "ops/choices.h"
#include "ops/convert.h"
#include "ops/dtypes.h"

namespace planish {
namespace {

using Operand = Keyword::Operand;

constexpr std::string_view kInputNames[] = {"x", "weight", "bias"};

// The checks that all norms share.
Signature signature_of(std::string_view function, Operands inputs, double eps) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] != nullptr) check_real(function, kInputNames[index], *inputs[index]);
  }
  if (!std::isfinite(eps) || eps < 0)
    fail<ValueError>(function, "eps must be finite and at least 0, got ", eps);
  const DType dtype = float_holding(inputs[0]->dtype());
  return {{inputs[0]->shape(), dtype}, {.double_precision = dtype == DType::float64}};
}

// Whether the axes from `first` on are one of this length, among any of length 1.
bool is_one_axis(const Dims& shape, int first, int64_t length) {
  const auto is_long = [](int64_t each) { return each != 1; };
  const auto* found = std::find_if(shape.begin() + first, shape.end(), is_long);
  if (found == shape.end()) return length == 1;
  return *found == length && std::none_of(found + 1, shape.end(), is_long);
}

// Of the lengths of the axes that lie in [begin, end) of `order`.
int64_t product_of(const Dims& shape, const int64_t* begin, const int64_t* end) {
  int64_t product = 1;
  for (; begin != end; ++begin) product *= shape[static_cast<int>(*begin)];
  return product;
}

// The data, with its axes in `order`, as lines along `axis`.
norms::Shape lines_along(int axis, const Dims& shape, const Dims& order) {
  const int64_t* place = std::ranges::find(order, axis);
  return {product_of(shape, order.begin(), place), shape[axis],
          product_of(shape, place + 1, order.end())};
}

bool is_dense_in(const Dims& order, const Array& array) {
  int64_t stride = 1;
  for (int place = order.size() - 1; place >= 0; --place) {
    const auto axis = static_cast<int>(order[place]);
    if (array.shape()[axis] != 1 && array.strides()[axis] != stride) return false;
    stride *= array.shape()[axis];
  }
  return true;
}

Array empty_in(const Dims& order, const Array& like, DType dtype) {
  return Array::empty(like.shape(), dtype, like.device())
      .with_layout(dense_in_order(like.shape(), order));
}

Array stage_data(Call& call, const Array& x, const Dims& order) {
  const Array& staged = call.input(x);
  const DType dtype = float_holding(x.dtype());
  if (staged.dtype() == dtype && is_dense_in(order, staged)) return staged;
  Array copy = empty_in(order, staged, dtype);
  convert_into(staged, copy);
  return copy;
}

// Dense, and repeated to `count` values. A shader reads half types as they are.
std::optional<Array> stage_weights(Call& call, Operands inputs, size_t index, int64_t count) {
  if (index >= inputs.size() || inputs[index] == nullptr) return std::nullopt;
  const DType own = inputs[index]->dtype();
  const bool is_half = own == DType::float16 || own == DType::bfloat16;
  const DType dtype =
      is_half && call.device() != Device::cpu ? own : real_result_of(call.result().dtype);
  const Array& staged = call.input(*inputs[index], Strides::dense, dtype);
  if (staged.size() == count) return staged;
  const Layout repeated{{count / staged.size(), staged.size()}, {0, 1}, staged.offset()};
  return dense_copy(staged.with_layout(repeated), dtype);
}

void run_job(const norms::Job& job) {
  job.x.device() == Device::cpu ? cpu::norms::run(job) : gpu::norms::run(job);
}

// The job's data has its axes in `order`. A new result has them as `x` does.
void write_result(Call& call, norms::Job job, const Array& x, const Dims& order) {
  const Array& output = call.output(Strides::any, InPlace::safe, axis_order(x.layout()));
  if (output.size() == 0) return;
  const bool is_direct = is_dense_in(order, output);
  const Array y = is_direct ? output : empty_in(order, output, output.dtype());
  job.y = &y;
  run_job(job);
  if (!is_direct) convert_into(y, output);
}

bool differs_by_item(const Array* weights, const Array& x, int64_t channels) {
  return weights != nullptr && weights->rank() >= 2 && x.shape()[0] != 1 &&
         weights->shape()[0] == x.shape()[0] && is_one_axis(weights->shape(), 1, channels);
}

// x's own order if that has the batch outermost, and the channels next or last. Else channels
// first.
Dims group_order(const GroupNorm& norm, const Array& x, Device device) {
  // So few channels last would leave most lanes idle, which costs more than two transposes.
  constexpr int64_t kFewChannels = 4;
  const Dims order = axis_order(x.layout());
  const norms::Shape channels = lines_along(norm.channel_axis(x.rank()), x.shape(), order);
  const bool has_batch_first = x.shape()[0] == 1 || lines_along(0, x.shape(), order).outer == 1;
  const bool suits_last =
      channels.inner == 1 && (device != Device::cpu || channels.length > kFewChannels);
  if (has_batch_first && (channels.outer == x.shape()[0] || suits_last)) return order;
  Dims channels_first{0, norm.channel_axis(x.rank())};
  for (int axis = 1; axis < x.rank(); ++axis) {
    if (axis != channels_first[1]) channels_first.push_back(axis);
  }
  return channels_first;
}

// A line is one channel of one item.
norms::Job group_job(const GroupNorm& norm, Call& call, Operands inputs, const Dims& order) {
  const Array& x = *inputs[0];
  const int64_t batch = x.shape()[0];
  const auto [before, channels, after, unused] =
      lines_along(norm.channel_axis(x.rank()), x.shape(), order);
  const int64_t group = channels / norm.groups;
  const norms::Shape shape = before == batch ? norms::Shape{batch * channels, after, 1, group}
                                             : norms::Shape{batch, before / batch, channels, group};
  const bool is_by_item =
      differs_by_item(inputs[1], x, channels) || differs_by_item(inputs[2], x, channels);
  const int64_t period = is_by_item ? batch * channels : channels;
  return {.shape = shape,
          .eps = norm.eps,
          .subtracts_mean = true,
          .weight_period = period,
          .x = stage_data(call, x, order),
          .weight = stage_weights(call, inputs, 1, period),
          .bias = stage_weights(call, inputs, 2, period)};
}

struct GroupFactors final : Copyable<GroupFactors> {
  explicit GroupFactors(const GroupNorm& norm) : Copyable("group_norm_factors"), norm(norm) {}

  Signature infer(Operands inputs, const Stretch& stretch) const override {
    Signature signature = norm.infer(inputs, stretch);
    Spec& each = signature.result;
    for (int axis = 1; axis < each.shape.size(); ++axis) {
      if (axis != norm.channel_axis(each.shape.size())) each.shape[axis] = 1;
    }
    each.dtype = real_result_of(each.dtype);
    signature.other_results = {each, each};
    return signature;
  }

  void run(Call& call, Operands inputs) const override {
    if (inputs[0]->size() == 0) return write_zeros(call);
    norms::Job job = group_job(norm, call, inputs, group_order(norm, *inputs[0], call.device()));
    const norms::FactorArrays factors{call.output(Strides::dense), call.other_outputs()[0],
                                      call.other_outputs()[1]};
    job.factors = &factors;
    run_job(job);
  }

  static void write_zeros(Call& call) {
    constexpr float kZero = 0;
    const Array zero = Array::wrap(&kZero, DType::float32, {});
    call.output().assign(zero);
    for (const Array& output : call.other_outputs()) output.assign(zero);
  }

  std::vector<Keyword> keywords() const override { return norm.keywords(); }

  std::optional<int> source_axis(Operands inputs, int input, int axis) const override {
    return norm.source_axis(inputs, input, axis);
  }

  GroupNorm norm;
};

}  // namespace

Signature AxisNorm::infer(Operands inputs, const Stretch& /*stretch*/) const {
  const Array& x = *inputs[0];
  const int64_t length = x.shape()[normalize_axis(name, axis, x.rank())];
  for (size_t index = 1; index < inputs.size(); ++index) {
    if (inputs[index] == nullptr || is_one_axis(inputs[index]->shape(), 0, length)) continue;
    fail<ValueError>(name, kInputNames[index], " must have the shape ", Dims{length}, ", as axis ",
                     axis, " of x's ", x.shape(), ", got ", inputs[index]->shape());
  }
  return signature_of(name, inputs, eps);
}

void AxisNorm::run(Call& call, Operands inputs) const {
  const Array& x = *inputs[0];
  const Dims order = axis_order(x.layout());
  const norms::Shape shape = lines_along(normalize_axis(name, axis, x.rank()), x.shape(), order);
  write_result(call,
               {.shape = shape,
                .eps = eps,
                .subtracts_mean = subtracts_mean,
                .weight_period = 0,
                .x = stage_data(call, x, order),
                .weight = stage_weights(call, inputs, 1, shape.length),
                .bias = stage_weights(call, inputs, 2, shape.length)},
               x, order);
}

std::vector<Keyword> AxisNorm::keywords() const {
  std::vector<Keyword> all = {
      {"x", Operand{0}}, {"weight", Operand{1}}, {"eps", eps}, {"axis", axis}};
  if (subtracts_mean) all.push_back({"bias", Operand{2}});
  return all;
}

std::optional<int> AxisNorm::source_axis(Operands inputs, int input, int result_axis) const {
  if (result_axis == normalize_axis(name, axis, inputs[0]->rank())) return std::nullopt;
  return input == 0 ? result_axis : kNoAxis;
}

Signature GroupNorm::infer(Operands inputs, const Stretch& /*stretch*/) const {
  const Array& x = *inputs[0];
  const std::string_view axes =
      layout == ConvLayout::ncl ? "(batch, channels, ...)" : "(batch, ..., channels)";
  if (x.rank() < 2) fail<ValueError>(name, "x must have the shape ", axes, ", got ", x.shape());
  const int64_t channels = x.shape()[channel_axis(x.rank())];
  if (groups < 1 || channels % groups != 0) {
    fail<ValueError>(name, "groups is ", groups, ", which does not divide the ", channels,
                     " channels of x; its shape ", x.shape(), " is read as ", axes);
  }
  for (size_t index = 1; index < inputs.size(); ++index) {
    if (inputs[index] == nullptr || differs_by_item(inputs[index], x, channels)) continue;
    // With all of x's axes, the first is the batch.
    const Dims& shape = inputs[index]->shape();
    if (is_one_axis(shape, 0, channels) && (shape.size() < x.rank() || shape[0] == 1)) continue;
    fail<ValueError>(name, kInputNames[index], " must have the shape ", Dims{channels}, " or ",
                     Dims{x.shape()[0], channels}, ", got ", shape);
  }
  return signature_of(name, inputs, eps);
}

void GroupNorm::run(Call& call, Operands inputs) const {
  const Array& x = *inputs[0];
  if (x.size() == 0) return void(call.output());
  const Dims order = group_order(*this, x, call.device());
  write_result(call, group_job(*this, call, inputs, order), x, order);
}

std::vector<Keyword> GroupNorm::keywords() const {
  return {{"x", Operand{0}},    {"groups", groups}, {"weight", Operand{1}},
          {"bias", Operand{2}}, {"eps", eps},       {"layout", name_in(kLayouts, layout)}};
}

std::optional<int> GroupNorm::source_axis(Operands inputs, int input, int axis) const {
  if (axis != 0) return std::nullopt;
  const Array& x = *inputs[0];
  const int64_t channels = x.shape()[channel_axis(x.rank())];
  return input == 0 || differs_by_item(inputs[input], x, channels) ? 0 : kNoAxis;
}

std::shared_ptr<const Operation> GroupNorm::factors() const {
  return std::make_shared<GroupFactors>(*this);
}

Array layer_norm(const Array& x, const Array* weight, const Array* bias, double eps, int64_t axis,
                 const Placement& placement) {
  return execute(AxisNorm(true, eps, axis), std::array{&x, weight, bias}, placement);
}

Array rms_norm(const Array& x, const Array* weight, double eps, int64_t axis,
               const Placement& placement) {
  return execute(AxisNorm(false, eps, axis), std::array{&x, weight}, placement);
}

Array group_norm(const Array& x, int64_t groups, const Array* weight, const Array* bias, double eps,
                 ConvLayout layout, const Placement& placement) {
  return execute(GroupNorm(groups, eps, layout), std::array{&x, weight, bias}, placement);
}

}  // namespace planish
