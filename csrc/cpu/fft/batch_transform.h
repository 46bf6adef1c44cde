// The transforms of many lines, one in each lane. For each block, a vector's width of lines:
//   load; post-process, on the way to real data; the passes; post-process, from real data; store.
// Short lines are done several blocks at a time.
//
// The way to real data of odd length is also a transform from real data, as Hartley's is:
//   h[k], h[-k] = x[k].real - x[k].imag, x[k].real + x[k].imag;  z = rfft(h)
//   y[j], y[-j] = z[j].real + z[j].imag, z[j].real - z[j].imag
#pragma once

#include "cpu/fft/groups.h"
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

  void run(const Lines<T>& input, const Lines<T>& output, int64_t count,
           const RunBreaks& breaks) const;

  // For stages of the caller's own. Work space holds up to blocks() blocks, block_parts() apart.
  int blocks() const { return blocks_; }
  int64_t block_parts() const { return lanes_.work_points() * lanes_.vec_parts(); }
  // From real data of even length, the bins may go straight to `spectra`, as in RealKernels.
  void run_in_work(T* work, int blocks, const Signal<T>* spectra = nullptr) const;

  // Which real vector of a block holds a part of the line: a sample, or half of a complex point.
  int input_vector(int part) const { return load_.vector_of(part); }
  int output_vector(int part) const { return store_.vector_of(part); }

 private:
  // What comes before the passes, or after them.
  struct Stage {
    void (*move)(const Signal<T>&, const LaneOffsets&, const WorkBlock<T>&);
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

  // The input or the output of a run.
  struct Side {
    Side(const Stage& stage, const Groups<T>& groups, const typename Groups<T>::Side& place);

    // Lines side by side are taken as they are, by a pass or by the post-processing.
    bool is_direct() const { return can_be_direct && groups.is_regular(); }

    const Stage& stage;
    const Groups<T>& groups;
    const typename Groups<T>::Side& place;
    bool can_be_direct;
    bool is_prefetched;  // see WorkBlock
  };

  std::vector<int32_t> prepare_odd_real(Kind kind, bool inverse);
  Endpoint<T> endpoint_of(const Side& side) const;
  void move(const Side& side, T* work) const;
  void postprocess(const Stage& stage, T* work, int blocks, const Signal<T>* spectra) const;

  LaneTransform<T> lanes_;
  int blocks_;
  Stage load_;
  Stage store_;
};

}  // namespace planish::cpu::fft
