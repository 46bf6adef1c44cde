#include "cpu/conv/packing.h"

#include "core/parallel.h"
#include "cpu/conv/amx.h"
#include "cpu/conv/plan.h"
#include "cpu/conv/register_block.h"

namespace planish::cpu::conv {
namespace {

// Wide enough to use whole cache lines of a channels-last result, and narrow enough that a layer
// with few frames still has channel blocks for several threads.
constexpr int64_t kBlockColumns = 96;

// How many weights are transposed at a time; they stay in the first-level cache or near it.
constexpr int64_t kChunkValues = 8192;

constexpr double kPackingNanoseconds = 0.2;

template <class T>
Array allocate_packed(int64_t count) {
  constexpr int64_t slack = kOverreadBytes / sizeof(T);
  Array packed = Array::empty({count + slack}, kDTypeOf<T>);
  std::fill_n(packed.data<T>() + count, slack, T{});
  return packed;
}

template <class T>
class PanelPacker {
 public:
  PanelPacker(const Filter& filter, const Pass& pass, const Columns& columns, const Tile* tile,
              const Panels<T>& panels)
      : filter_(filter), pass_(pass), columns_(columns), tile_(tile), panels_(panels) {
    if (tile == nullptr) return;
    for (const double entry : weight_transform(*tile)) transform_.push_back(static_cast<T>(entry));
    for (int64_t plane = 0; plane < tile->planes; ++plane) rows_.push_back(plane * tile->taps);
  }

  void run() const {
    const Shape& shape = filter_.shape;
    const int64_t channel_values = shape.taps * columns_.block_channels;
    const int64_t multiple = columns_.multiplier == Multiplier::amx ? 2 * kAmxPairs : 4;
    const int64_t chunk =
        std::min(round_up(ceil_div(kChunkValues, channel_values), multiple), shape.inputs);
    const int64_t chunks = ceil_div(shape.inputs, chunk);
    const int64_t chunk_output = panels_.planes * panels_.depth * panels_.block_columns / chunks;
    parallel_for(shape.groups * columns_.blocks * chunks, chunk_output * kPackingNanoseconds,
                 [&](int64_t begin, int64_t end) {
                   const Buffer<T> transposed(chunk * channel_values);
                   for (int64_t task = begin; task < end; ++task) {
                     const int64_t first = task % chunks * chunk;
                     pack(task / chunks, first, std::min(chunk, shape.inputs - first),
                          transposed.data());
                   }
                 });
  }

 private:
  // Makes `transposed` [input][tap][output], in which the phases of a tap are a row of columns.
  void transpose(int64_t block_of_all, int64_t first, int64_t inputs, T* transposed) const {
    const planish::conv::WeightStrides strides = filter_.weight_strides();
    const int64_t block = block_of_all % columns_.blocks;
    const int64_t outputs = columns_.channels_in(block);
    const int64_t taps = filter_.shape.taps;
    T* source = filter_.weight.data<T>() +
                strides.at(block_of_all / columns_.blocks, block * columns_.block_channels, first);

    const int64_t together = strides.input == taps ? inputs : 1;
    for (int64_t input = 0; input < inputs; input += together) {
      kernels_.load({source + input * strides.input, kDTypeOf<T>, strides.output, 1},
                    {transposed + input * taps * outputs, outputs, together * taps, 1, outputs},
                    false);
    }
    std::fill_n(transposed + inputs * taps * outputs, columns_.lanes, T{});
  }

  void pack(int64_t block_of_all, int64_t first, int64_t inputs, T* transposed) const {
    transpose(block_of_all, first, inputs, transposed);
    const int64_t block = block_of_all % columns_.blocks;
    const int64_t outputs = columns_.channels_in(block);
    const int64_t input_pitch = filter_.shape.taps * outputs;
    const int64_t tap_pitch = pass_.tap_step * outputs;
    const int64_t all_inputs = filter_.shape.inputs;

    columns_.for_each_panel(block, [&](int64_t column, int64_t /*count*/, int64_t pitch) {
      T* source = transposed + pass_.first_tap * outputs + column;
      T* panel = const_cast<T*>(panels_.panel(block_of_all, column));
      if (columns_.multiplier == Multiplier::amx) {
        for (int64_t tap = 0; tap < pass_.taps; ++tap) {
          pack_in_pairs(as_floats(source + tap * tap_pitch), inputs, input_pitch,
                        as_floats(panel + (tap * pairs_for(all_inputs) + first / 2) * pitch),
                        pitch);
        }
        return;
      }
      panel += first * pitch;
      for (int64_t run = 0; run < panels_.depth / all_inputs; ++run) {
        T* rows = panel + run * all_inputs * pitch;
        if (tile_ == nullptr) {
          kernels_.load({source + run * tap_pitch, kDTypeOf<T>, 1, input_pitch},
                        {rows, pitch, inputs, 1, pitch}, false);
          continue;
        }
        const int64_t stride = pass_.stride;
        const int64_t tap = run / stride * tile_->taps * stride + run % stride;
        const int64_t taps_left = ceil_div(std::max<int64_t>(pass_.taps - tap, 0), stride);
        const int64_t widest = kernels_.registers.vectors * columns_.lanes;
        for (int64_t input = 0; input < inputs; ++input) {
          for (int64_t done = 0; done < pitch; done += widest) {
            multiply(kernels_, {.input = transform_.data(),
                                .row_offsets = rows_.data(),
                                .rows = tile_->planes,
                                .taps = 1,
                                .depth = std::min(tile_->taps, taps_left),
                                .weights = source + input * input_pitch + tap * tap_pitch + done,
                                .weight_pitch = stride * tap_pitch,
                                .columns = std::min(widest, pitch - done),
                                .out = rows + input * pitch + done,
                                .out_pitch = panels_.depth * panels_.block_columns});
          }
        }
      }
    });
  }

  const Kernels<T>& kernels_ = cpu::kernels<Kernels<T>>();
  const Filter& filter_;
  const Pass& pass_;
  const Columns& columns_;
  const Tile* tile_;
  Panels<T> panels_;
  std::vector<T> transform_;
  std::vector<int64_t> rows_;
};

}  // namespace

Columns::Columns(const Shape& shape, int64_t phases, const Registers& registers,
                 Multiplier multiplier)
    : multiplier(multiplier), outputs(shape.outputs), phases(phases), lanes(registers.lanes) {
  const bool is_one_panel = multiplier == Multiplier::matrix_unit;
  const int64_t widest = round_up(ceil_div(is_one_panel ? kMatrixColumns : kBlockColumns, phases),
                                  std::max<int64_t>(lanes, 16));
  block_channels = std::min(round_up(ceil_div(outputs, ceil_div(outputs, widest)), lanes), outputs);
  blocks = ceil_div(outputs, block_channels);
  block_columns = round_up(phases * block_channels, lanes);
  const int64_t widest_panel = is_one_panel ? block_columns
                               : multiplier == Multiplier::amx
                                   ? kAmxSide
                                   : most_panel_vectors(registers) * lanes;
  panel_columns = even_cut(block_columns, widest_panel, lanes);
  last_panel_columns = even_cut(phases * channels_in(blocks - 1), widest_panel, lanes);
}

template <class T>
Panels<T> packed_panels(const Filter& filter, const Pass& pass, const Columns& columns,
                        const Tile* tile) {
  const Shape& shape = filter.shape;
  const bool is_in_pairs = columns.multiplier == Multiplier::amx;
  const int64_t runs = tile != nullptr ? tile->segments * pass.stride : pass.taps;
  Panels<T> panels{nullptr, columns.block_columns, tile != nullptr ? tile->planes : 1,
                   runs * (is_in_pairs ? pairs_for(shape.inputs) : shape.inputs)};
  const int form = (tile != nullptr ? kFirstTileForm + tile->kind
                    : is_in_pairs   ? kPairsForm
                                    : kDirectForm) +
                   (columns.multiplier == Multiplier::matrix_unit ? kMatrixForms : 0);
  const Array packed = filter.packed.get(pass.index, form, [&] {
    const int64_t all_columns = shape.groups * columns.blocks * columns.block_columns;
    Array made = allocate_packed<T>(all_columns * panels.planes * panels.depth);
    panels.data = made.data<T>();
    PanelPacker<T>(filter, pass, columns, tile, panels).run();
    return made;
  });
  panels.data = packed.data<T>();
  panels.owner = packed.storage();
  return panels;
}

template <class T>
Array packed_depthwise(const Filter& filter) {
  return filter.packed.get(0, kDepthwiseForm, [&] {
    const int64_t channels = filter.shape.groups;
    const int64_t taps = filter.shape.taps;
    Array made = allocate_packed<T>(taps * channels);
    kernels<Kernels<T>>().load({filter.weight.data<T>(), kDTypeOf<T>, taps, 1},
                               {made.data<T>(), channels, taps, 1, channels}, false);
    return made;
  });
}

template Panels<float> packed_panels(const Filter&, const Pass&, const Columns&, const Tile*);
template Panels<double> packed_panels(const Filter&, const Pass&, const Columns&, const Tile*);
template Array packed_depthwise<float>(const Filter&);
template Array packed_depthwise<double>(const Filter&);

}  // namespace planish::cpu::conv
