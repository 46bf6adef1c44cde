// The transforms of many lines, one in each lane. For each block, a vector's width of lines:
//   load; post-process, on the way to real data; the passes; post-process, from real data; store.
// Short lines are done several blocks at a time.
//
// The way to real data of odd length is also a transform from real data, as Hartley's is:
//   h[k], h[-k] = x[k].real - x[k].imag, x[k].real + x[k].imag;  z = rfft(h)
//   y[j], y[-j] = z[j].real + z[j].imag, z[j].real - z[j].imag
#pragma once

#include "cpu/fft/lane_transform.h"
#include "cpu/fft/postprocess.h"
#include "cpu/fft/rotations.h"

namespace planish::cpu::fft {

template <class T>
class BatchTransform {
 public:
  BatchTransform(const LanePlan& plan, Kind kind, bool inverse,
                 const std::optional<Postprocess<T>>& postprocess, bool is_strided);

  int lanes() const { return lanes_.lanes(); }
  size_t bytes() const;

  void run(const Lines<T>& input, const Lines<T>& output, int64_t count) const;

  // For stages of the caller's own. Work space holds up to blocks() blocks, block_parts() apart.
  int blocks() const { return blocks_; }
  int64_t block_parts() const { return lanes_.work_points() * lanes_.vec_parts(); }
  void run_in_work(T* work, int blocks) const;

  // Which real vector of a block holds a part of the line: a sample, or half of a complex point.
  int input_vector(int part) const { return load_.vector_of(part); }
  int output_vector(int part) const { return store_.vector_of(part); }

 private:
  // What comes before the passes, or after them.
  struct Stage {
    void (*move)(const Signal<T>&, int64_t line_step, const WorkBlock<T>&);
    std::optional<Postprocess<T>> postprocess;  // if this side is the spectrum of real data
    bool pass_can_interleave;
    int points;
    std::vector<int32_t> positions;  // of each point of each block

    // For real data of odd length.
    bool is_real = false;
    std::vector<Rotation<T>> rotations;

    int vector_of(int part) const {
      return is_real ? 2 * positions[part] : 2 * positions[part / 2] + part % 2;
    }
  };

  // How lines get into the work space, or out of it.
  enum class Transfer : uint8_t {
    staged,  // a block at a time
    joined,  // all blocks at once: each lane takes consecutive lines as if they were one
    direct,  // lines side by side, which a pass or the post-processing takes as they are
  };

  // The input or the output of a run.
  struct Side {
    Side(const Stage& stage, const Lines<T>& lines);

    const Stage& stage;
    Lines<T> lines;
    Transfer transfer;
    bool is_prefetched;  // see WorkBlock
  };

  std::vector<int32_t> prepare_odd_real(Kind kind, bool inverse);
  void rotate(const Stage& stage, int blocks, T* work) const;
  void run_blocks(Side& input, Side& output, int blocks, int lanes, T* work) const;
  Endpoint<T> endpoint_of(const Side& side, int blocks) const;
  void move(const Side& side, int blocks, int lanes, T* work) const;
  void postprocess(const Side& side, int blocks, int lanes, T* work) const;

  LaneTransform<T> lanes_;
  int blocks_;
  Stage load_;
  Stage store_;
};

}  // namespace planish::cpu::fft
