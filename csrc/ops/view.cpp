#include "ops/view.h"

#include <numeric>

#include "ops/convert.h"

namespace planish {
namespace {

using Kind = View::Kind;

Dims parameters_of(Operands inputs) {
  Dims parameters;
  for (const Array* input : inputs.subspan(1)) parameters.push_back(*input->data<int64_t>());
  return parameters;
}

Array whole_view(Kind kind, Operands inputs) {
  const Array& x = *inputs[0];
  if (kind == Kind::view) {
    const bool is_row_dense = x.rank() == 0 || x.strides().back() == 1 || x.shape().back() == 1;
    return (is_row_dense ? x : dense_copy(x, x.dtype())).view(inputs[1]->dtype());
  }
  const Dims given = parameters_of(inputs);
  const int axis = given.empty() ? 0 : static_cast<int>(given[0]);
  switch (kind) {
    case Kind::reshape: return x.reshape(given);
    case Kind::transpose: return x.transpose(given);
    case Kind::broadcast_to: return x.broadcast_to(given);
    case Kind::slice: return x.slice(axis, given[1], given[2], given[3]);
    case Kind::select: return x.select(axis, given[1]);
    case Kind::window: return x.window(axis, given[1], given[2], given[3]);
    default: return x.expand(axis);
  }
}

// The axis of `from` that a reshape leaves as `axis` of `to`.
std::optional<int> axis_kept(const Dims& from, const Dims& to, int axis) {
  const int64_t outer = std::reduce(to.begin(), to.begin() + axis, int64_t{1}, std::multiplies{});
  int64_t before = 1;
  for (int own = 0; own < from.size(); before *= from[own++]) {
    if (before == outer && from[own] == to[axis]) return own;
  }
  return std::nullopt;
}

}  // namespace

Array View::of(Operands inputs, const Dims& shape, const Stretch& stretch) const {
  const Array& x = *inputs[0];
  if (kind == Kind::reshape) return x.reshape(shape);
  if (kind == Kind::broadcast_to) return x.broadcast_to(shape);
  if (!stretch.frames) return whole_view(kind, inputs);
  const int64_t start = trim.value().start + stretch.first_output - stretch.first_input;
  return x.slice(static_cast<int>(parameters_of(inputs)[0]), start, start + *stretch.frames);
}

std::optional<View::Trim> View::trim_of(Operands inputs) const {
  if (kind != Kind::slice || parameters_of(inputs)[3] != 1) return std::nullopt;
  const auto axis = static_cast<int>(parameters_of(inputs)[0]);
  const Array kept = whole_view(kind, inputs);
  if (kept.size() == 0) return std::nullopt;
  const int64_t start = (kept.offset() - inputs[0]->offset()) / inputs[0]->strides()[axis];
  return Trim{start, inputs[0]->shape()[axis] - start - kept.shape()[axis]};
}

Signature View::infer(Operands inputs, const Stretch& /*stretch*/) const {
  return {spec_of(whole_view(kind, inputs))};
}

void View::run(Call& call, Operands inputs) const {
  const Array view = whole_view(kind, inputs);
  const Array& input = call.input(view);
  convert_into(input, call.output());
}

std::optional<int> View::source_axis(Operands inputs, int input, int axis) const {
  if (input > 0) return kNoAxis;
  const Array& x = *inputs[0];
  const auto unless = [axis](bool is_mixed) {
    return is_mixed ? std::nullopt : std::optional(axis);
  };
  if (kind == Kind::view) return unless(axis == x.rank() - 1);
  const Dims given = parameters_of(inputs);
  switch (kind) {
    case Kind::reshape: return axis_kept(x.shape(), x.reshape(given).shape(), axis);
    case Kind::transpose: return normalize_axis(name, given[axis], x.rank());
    case Kind::broadcast_to: return broadcast_axis(x, given.size(), axis);
    case Kind::slice: return unless(axis == given[0] && !trim);
    case Kind::select: return axis + (axis >= given[0] ? 1 : 0);
    case Kind::window: return unless(axis == given[0] || axis == x.rank());
    default: return axis == given[0] ? kNoAxis : axis - (axis > given[0] ? 1 : 0);
  }
}

std::optional<Sliding> View::sliding(Operands inputs) const {
  if (!trim) return std::nullopt;
  const auto axis = static_cast<int>(parameters_of(inputs)[0]);
  return Sliding{axis, axis, inputs[0]->dtype()};
}

int64_t View::frames_ready(int64_t seen) const {
  return std::max<int64_t>(seen - trim.value().start - trim.value().end, 0);
}

int64_t View::first_needed(int64_t seen, int64_t made) const {
  return std::min(made + trim.value().start, seen);
}

Array integer_array(int64_t value) {
  Array array = Array::empty({}, DType::int64);
  *array.data<int64_t>() = value;
  return array;
}

Array record_view(Kind kind, const Array& array, std::span<const Array> parameters) {
  std::vector<const Array*> inputs{&array};
  for (const Array& parameter : parameters) inputs.push_back(&parameter);
  const bool takes_all = kind == Kind::slice &&
                         std::none_of(inputs.begin() + 1, inputs.end(), is_placeholder) &&
                         parameters_of(inputs) == Dims{parameters_of(inputs)[0], 0, INT64_MAX, 1};
  return takes_all ? array : execute(View(kind), inputs, {});
}

Array record_view(Kind kind, const Array& array, const Dims& parameters) {
  std::vector<Array> arrays;
  for (const int64_t parameter : parameters) arrays.push_back(integer_array(parameter));
  return record_view(kind, array, arrays);
}

}  // namespace planish
