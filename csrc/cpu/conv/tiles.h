// Tiles trade multiplications for additions. A tile of input frames is transformed into planes;
// each plane is multiplied by a matrix of transformed weights; and the products are transformed
// into output frames. A tile is a polynomial, and its planes are that polynomial's values:
//
// - Toom-Cook takes 8 frames to their values at 8 points (common/toom_cook.h).
// - An FFT takes n frames to their values at the n / 2 roots of x^(n/2) = i. Those are complex,
//   and a complex product takes three real ones, so there are 3n / 2 planes.
#pragma once

#include <optional>
#include <vector>

#include "core/conv.h"

namespace planish::cpu::conv {

// A stride becomes that many times the channels, and so a "frame" here is `stride` real ones.
struct Tile {
  int kind;  // an index into kTileLengths
  int64_t length;
  int64_t planes;
  int64_t taps;     // in each segment
  int64_t outputs;  // frames that a tile makes
  // A long kernel is cut into segments of `outputs` taps. Segment s of one tile then needs the
  // same frames as segment 0 of the s-th tile after it, so these are transformed only once.
  int64_t segments;

  bool is_toom_cook() const { return kind == 0; }
};

// Empty if this kind cannot run the part.
std::optional<Tile> tile_for(const planish::conv::Part& part, int kind);

// The matrix, planes by taps, that transforms one segment of weights.
std::vector<double> weight_transform(const Tile& tile);

}  // namespace planish::cpu::conv
