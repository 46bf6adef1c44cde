#include "cpu/fft/batch_transform.h"

#include <algorithm>

#include "cpu/fft/strip.h"

namespace planish::cpu::fft {
namespace {

// Blocks are done together up to this size, at which a call costs a tenth of its work.
constexpr size_t kBytesInCall = 12 << 10;

// Whether each line is whole, and ends where the next begins.
template <class T>
bool are_consecutive(const Lines<T>& lines, int points) {
  const Signal<T>& signal = lines.signal;
  return lines.line_step == points * signal.step && signal.re_length == points &&
         (signal.im_length == points || signal.im_length == 0) && signal.weights == nullptr &&
         !signal.halves_first;
}

template <class T>
bool has_conflicting_rows(const Lines<T>& lines) {
  return lines.line_step == 2 && lines.signal.step * sizeof(T) % kConflictingPitchBytes == 0;
}

template <class T>
int blocks_for(size_t work_bytes, int lanes, bool is_strided) {
  // Lines side by side are read several blocks wide, while the work space stays in level 2 cache.
  const size_t fitting = profile().l2_bytes * 6 / 10 / work_bytes;
  const size_t fewest =
      is_strided ? std::clamp<size_t>(fitting, 1, kWidestStripBytes / (lanes * sizeof(Complex<T>)))
                 : 1;
  return static_cast<int>(
      std::clamp<size_t>(kBytesInCall / work_bytes, fewest, kMostLinesInGroup / lanes));
}

}  // namespace

template <class T>
BatchTransform<T>::BatchTransform(const LanePlan& plan, Kind kind, bool inverse,
                                  const std::optional<Postprocess<T>>& postprocess, bool is_strided)
    : lanes_(plan, inverse && (kind == Kind::complex || postprocess),
             kind != Kind::complex && !postprocess),
      blocks_(blocks_for<T>(lanes_.work_bytes(), lanes(), is_strided)),
      load_{kernels<StagingKernels<T>>().read_blocks, {}, lanes_.can_read_interleaved()},
      store_{kernels<StagingKernels<T>>().write_blocks, {}, lanes_.can_write_interleaved()} {
  if (postprocess) (postprocess->comes_first() ? load_ : store_).postprocess = postprocess;
  const bool is_odd_real = kind != Kind::complex && !postprocess;
  const std::vector<int32_t> outputs =
      is_odd_real ? prepare_odd_real(kind, inverse) : std::vector<int32_t>{};
  const auto place = [&](Stage& stage, const int32_t* positions) {
    const bool is_half = is_odd_real && !stage.is_real;
    stage.points =
        is_half ? lanes_.length() / 2 + 1 : lanes_.length() + stage.postprocess.has_value();
    stage.positions.resize(blocks_ * stage.points);
    for (int index = 0; index < blocks_ * stage.points; ++index) {
      stage.positions[index] =
          positions[index % stage.points] + index / stage.points * lanes_.work_points();
    }
  };
  place(load_, lanes_.input_positions());
  place(store_, is_odd_real ? outputs.data() : lanes_.output_positions());
}

// Returns where each output will be.
template <class T>
std::vector<int32_t> BatchTransform<T>::prepare_odd_real(Kind kind, bool inverse) {
  (kind == Kind::from_real ? load_ : store_).is_real = true;
  load_.pass_can_interleave = store_.pass_can_interleave = false;
  const int length = lanes_.length();
  const int32_t* inputs = lanes_.input_positions();
  std::vector<int32_t> outputs(lanes_.output_positions(), lanes_.output_positions() + length);
  for (int bin = 1; 2 * bin < length; ++bin) {
    // The passes run forwards, and leave one of each two conjugate bins.
    const int made = 2 * outputs[lanes_.makes(bin) ? bin : length - bin];
    const T sign = lanes_.makes(bin) == inverse ? -1 : 1;
    if (kind == Kind::from_real) {
      outputs[bin] = made / 2;
      if (sign < 0)
        store_.rotations.push_back(
            {{made + 1, made + 1}, {made + 1, made + 1}, {{-1, 0}, {-1, 0}}});
      continue;
    }
    const int given = 2 * inputs[bin];
    load_.rotations.push_back(
        {{given, given + 1}, {given, 2 * inputs[length - bin]}, {{0.5, -0.5}, {0.5, 0.5}}});
    store_.rotations.push_back(
        {{made, made + 1}, {2 * outputs[bin], 2 * outputs[length - bin]}, {{1, sign}, {1, -sign}}});
  }
  return outputs;
}

template <class T>
size_t BatchTransform<T>::bytes() const {
  return lanes_.bytes() + (load_.positions.size() + store_.positions.size()) * sizeof(int32_t) +
         (load_.rotations.capacity() + store_.rotations.capacity()) * sizeof(Rotation<T>);
}

template <class T>
BatchTransform<T>::Side::Side(const Stage& stage, const Groups<T>& groups,
                              const typename Groups<T>::Side& place)
    : stage(stage), groups(groups), place(place) {
  const Lines<T>& lines = place.lines;
  const Signal<T>& signal = lines.signal;
  const bool avoids_passes =
      has_conflicting_rows(lines) && copies_conflicting_rows<T>(groups.width());
  can_be_direct = lines.line_step == 2 && signal.is_plain(stage.points) &&
                  (stage.postprocess || (stage.pass_can_interleave && !avoids_passes));
  // Rows are, if there is little between them.
  is_prefetched = signal.part == Signal<T>::kNativePart && std::abs(signal.step) <= 2 &&
                  std::abs(lines.line_step) <= 3 * stage.points;
}

template <class T>
void BatchTransform<T>::run(const Lines<T>& input, const Lines<T>& output, int64_t count,
                            const RunBreaks& breaks) const {
  const bool takes_pairs = has_conflicting_rows(input) && load_.pass_can_interleave &&
                           !load_.postprocess && !copies_conflicting_rows<T>(lanes());
  Groups<T> groups(input, output, count, breaks, lanes(),
                   takes_pairs ? std::min(blocks_, 2) : blocks_,
                   are_consecutive(input, load_.points) && are_consecutive(output, store_.points));
  const Side from(load_, groups, groups.input);
  Side to(store_, groups, groups.output);
  if (lanes_.has_one_pass()) to.is_prefetched = false;

  const Scratch scratch(blocks_ * lanes_.work_bytes());
  T* work = scratch.as<T>();
  while (groups.next()) {
    move(from, work);
    postprocess(load_, work, groups.blocks,
                from.is_direct() ? &groups.input.lines.signal : nullptr);
    lanes_.run(endpoint_of(from), work, endpoint_of(to), groups.blocks);
    postprocess(store_, work, groups.blocks,
                to.is_direct() ? &groups.output.lines.signal : nullptr);
    move(to, work);
  }
}

template <class T>
void BatchTransform<T>::run_in_work(T* work, int blocks, const Signal<T>* spectra) const {
  postprocess(load_, work, blocks, nullptr);
  lanes_.run({}, work, {}, blocks);
  postprocess(store_, work, blocks, spectra);
}

// A pass prefetches the next blocks of rows. Of lines side by side it does the same, if they would
// still be in the cache by then, and else prefetches the next butterfly.
template <class T>
Endpoint<T> BatchTransform<T>::endpoint_of(const Side& side) const {
  const Signal<T>& signal = side.place.lines.signal;
  const int64_t block_step = lanes() * side.place.lines.line_step;
  const T* next_blocks = signal.parts() + side.groups.blocks * block_step;
  Endpoint<T> points;
  if (side.is_direct() && !side.stage.postprocess) {
    points = Endpoint<T>::interleaved(signal, 0, signal.step);
    points.block_step = block_step;
    const bool would_stay = blocks_ > 1 && !has_conflicting_rows(side.place.lines);
    points.ahead = {would_stay ? next_blocks : signal.parts() + signal.step, signal.step,
                    block_step, false};
  }
  if (side.is_prefetched) points.ahead = {next_blocks, block_step / lanes_.length(), block_step};
  return points;
}

template <class T>
void BatchTransform<T>::move(const Side& side, T* work) const {
  if (side.is_direct()) return;
  const Stage& stage = side.stage;
  const Groups<T>& groups = side.groups;
  const int joined = groups.is_joined() ? groups.blocks : 1;
  Signal<T> signal = side.place.lines.signal;
  signal.re_length *= joined;
  signal.im_length *= joined;
  stage.move(signal, side.place.lanes,
             {work, stage.positions.data(), joined * stage.points, groups.lanes, side.is_prefetched,
              groups.is_joined() ? 1 : groups.blocks, block_parts(), stage.is_real});
}

template <class T>
void BatchTransform<T>::postprocess(const Stage& stage, T* work, int blocks,
                                    const Signal<T>* spectra) const {
  if (stage.postprocess) {
    stage.postprocess->run(
        {work, stage.positions.data(), stage.points, lanes(), false, blocks, block_parts()},
        spectra);
  } else if (!stage.rotations.empty()) {
    const Vectors<T> vectors{work, lanes(), block_parts()};
    kernels<RotationKernels<T>>().rotate(stage.rotations, vectors, vectors, blocks);
  }
}

template class BatchTransform<float>;
template class BatchTransform<double>;

}  // namespace planish::cpu::fft
