// A layer with a long filter, in a stream of short chunks: each of its partitions
// (ops/conv/partitions.h) is a layer of its own, over the same frames.
#include "core/cache.h"
#include "ops/conv/layer.h"
#include "ops/conv/partitions.h"
#include "ops/convert.h"

namespace planish::conv {
namespace {

// With fewer, the calls of the partitions take longer than the sums that they save.
constexpr int64_t kLeastTaps = 2048;

}  // namespace

struct Layer::Partitioned {
  explicit Partitioned(const Layer& whole) : partitions(partitions_of(whole.setup.shape.taps)) {
    ConvOptions options = whole.options;
    options.post = {};
    Setup setup = whole.setup;
    // Half types would round each partial sum.
    if (setup.weights_dtype != DType::float64) setup.weights_dtype = DType::float32;
    for (const Partition& part : partitions) {
      const int64_t end = whole.setup.shape.taps - part.delay;
      const Array* bias = part.delay == 0 && whole.bias ? &*whole.bias : nullptr;
      setup.shape.taps = part.taps;
      layers.push_back(std::make_shared<Layer>(setup, whole.weight.slice(2, end - part.taps, end),
                                               bias, options));
    }
  }

  std::vector<Partition> partitions;
  std::vector<std::shared_ptr<const Layer>> layers;
};

bool Layer::suits_partitions(const Call& call, Operands inputs) const {
  const Shape& shape = setup.shape;
  const bool has_residual = inputs.size() > 1 && inputs[1] != nullptr;
  return shape.taps >= kLeastTaps && shape.stride == 1 && !shape.transposed && !has_residual &&
         options.algorithm != ConvAlgorithm::direct &&
         call.stretch().frames < std::min(shape.taps / 2, kLongestBlock);
}

const Layer::Partitioned& Layer::partitioned() const {
  {
    const std::scoped_lock lock(tables_mutex());
    if (partitioned_) return *partitioned_;
  }
  auto made = std::make_shared<const Partitioned>(*this);
  const std::scoped_lock lock(tables_mutex());
  if (!partitioned_) partitioned_ = std::move(made);
  return *partitioned_;
}

void Layer::run_in_partitions(Call& call, const Array& frames) const {
  const Partitioned& parts = partitioned();
  const Stretch& stretch = call.stretch();
  const Array& x = call.input(frames, Strides::any, call.result().dtype);
  const Array& output = call.output();
  const int axis = frame_axis(x.rank(), setup.layout);

  const auto convolve = [&](size_t index, int64_t first, int64_t end) {
    const Layer& layer = *parts.layers[index];
    const int64_t earlier_taps =
        setup.shape.taps - parts.partitions[index].delay - layer.setup.shape.taps;
    const int64_t shifted = first + earlier_taps * setup.shape.dilation;
    // It gets only the frames that it reads, unless it reads padding, which is made from the ends.
    const int64_t from = shifted - setup.left - stretch.first_input;
    const int64_t to = from + (end - first) + layer.setup.shape.span();
    const bool is_inside = from >= 0 && to <= x.shape()[axis];
    const Array read = is_inside ? x.slice(axis, from, to) : x;
    return execute(layer, std::array{&read}, {.device = call.device()},
                   {stretch.first_input + (is_inside ? from : 0), shifted, end - first});
  };
  const auto* before = static_cast<const Ahead*>(stretch.carry->before.get());
  const auto ahead = std::make_shared<Ahead>(before != nullptr ? *before : Ahead(false));
  const Array sums = ahead->sum(parts.partitions, axis, stretch.first_output,
                                stretch.first_output + stretch.frames.value(), convolve);
  stretch.carry->after = ahead;

  if (options.post.kind == Activation::Kind::none) return convert_into(sums, output);
  convert_into(activate(sums, options.post, setup.layout, {.device = call.device()}), output);
}

}  // namespace planish::conv
