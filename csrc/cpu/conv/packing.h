// Weights in the order in which the kernels that run across channels read them.
#pragma once

#include "core/arithmetic.h"
#include "cpu/conv/matrix_unit.h"
#include "cpu/conv/stages.h"
#include "cpu/conv/tiles.h"

namespace planish::cpu::conv {

// The keys of PackedWeights. A tile adds its kind, and spectra add their length. The matrix unit's
// forms are those of the vectors plus kMatrixForms.
enum Form : uint8_t {
  kDirectForm,
  kDepthwiseForm,
  kPairsForm,  // for AMX
  kFirstTileForm,
  kMatrixForms = kFirstTileForm + kTileKinds,
  kFirstSpectrumForm = 2 * kMatrixForms
};

// A group's output channels are cut into channel blocks. A channel block has a column for each
// phase and channel, with the channel fastest, and those are cut into panels that fit in registers.
struct Columns {
  Columns(const Shape& shape, int64_t phases, const Registers& registers, Multiplier multiplier);

  int64_t channels_in(int64_t block) const {
    return std::min(block_channels, outputs - block * block_channels);
  }

  // Calls body(first column, columns, pitch) for each panel; the pitch is whole vectors.
  template <class Body>
  void for_each_panel(int64_t block, const Body& body) const {
    const int64_t columns = phases * channels_in(block);
    const int64_t widest = block == blocks - 1 ? last_panel_columns : panel_columns;
    for (int64_t first = 0; first < columns; first += widest) {
      const int64_t count = std::min(widest, columns - first);
      body(first, count, (count + lanes - 1) & -lanes);
    }
  }

  Multiplier multiplier;
  int64_t outputs;
  int64_t phases;
  int64_t lanes;
  int64_t blocks;
  int64_t block_channels;
  int64_t block_columns;  // rounded up to whole vectors
  int64_t panel_columns;
  int64_t last_panel_columns;  // in the last block, which may be narrower
};

// Laid out as [group][channel block][plane][panel][depth][column], the order of their use. For the
// direct sum there is one plane, and depth is [tap][channel]. For a tile it is [segment][frame of
// the stride][channel]. For AMX it is [tap][pair of channels].
template <class T>
struct Panels {
  const T* panel(int64_t block_of_all, int64_t first_column, int64_t plane = 0) const {
    return data + ((block_of_all * planes + plane) * block_columns + first_column) * depth;
  }

  const T* data;
  int64_t block_columns;
  int64_t planes;
  int64_t depth;
  Storage owner;
};

// These pack on first use, and keep the result in the filter. `tile` is null for the direct sum.
template <class T>
Panels<T> packed_panels(const Filter& filter, const Pass& pass, const Columns& columns,
                        const Tile* tile);

// [tap of all parts][channel], for one input and one output in each group.
template <class T>
Array packed_depthwise(const Filter& filter);

}  // namespace planish::cpu::conv
