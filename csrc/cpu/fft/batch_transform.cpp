#include "cpu/fft/batch_transform.h"

#include <algorithm>

namespace planish::cpu::fft {
namespace {

// Blocks are done together up to this size, at which a call costs a tenth of its work.
constexpr size_t kBytesInCall = 8 << 10;

// Points that are a multiple of this apart compete for a few sets of the cache.
constexpr int64_t kConflictingBytes = 1024;

// Whether each line is whole, and ends where the next begins.
template <class T>
bool are_consecutive(const Lines<T>& lines, int points) {
  const Signal<T>& signal = lines.signal;
  return lines.line_step == points * signal.step && signal.re_length == points &&
         (signal.im_length == points || signal.im_length == 0) && signal.weights == nullptr &&
         !signal.halves_first;
}

int blocks_for(size_t work_bytes, bool is_strided) {
  // Lines side by side are read two blocks wide, while the work space stays in level 2 cache.
  const size_t fewest = is_strided && work_bytes <= 0.3 * profile().l2_bytes ? 2 : 1;
  return static_cast<int>(std::max(kBytesInCall / work_bytes, fewest));
}

}  // namespace

template <class T>
BatchTransform<T>::BatchTransform(const LanePlan& plan, Kind kind, bool inverse,
                                  const std::optional<Postprocess<T>>& postprocess, bool is_strided)
    : lanes_(plan, inverse && (kind == Kind::complex || postprocess),
             kind != Kind::complex && !postprocess),
      blocks_(blocks_for(lanes_.work_bytes(), is_strided)),
      load_{kernels<StagingKernels<T>>().read_lines, {}, lanes_.can_read_interleaved()},
      store_{kernels<StagingKernels<T>>().write_lines, {}, lanes_.can_write_interleaved()} {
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
void BatchTransform<T>::rotate(const Stage& stage, int blocks, T* work) const {
  if (stage.rotations.empty()) return;
  const Vectors<T> vectors{work, lanes(), block_parts()};
  kernels<RotationKernels<T>>().rotate(stage.rotations, vectors, vectors, blocks);
}

template <class T>
void BatchTransform<T>::run_in_work(T* work, int blocks) const {
  const auto postprocess = [&](const Stage& stage) {
    rotate(stage, blocks, work);
    for (int block = 0; stage.postprocess && block < blocks; ++block) {
      stage.postprocess->run({work, &stage.positions[block * stage.points], stage.points, lanes()},
                             nullptr);
    }
  };
  postprocess(load_);
  lanes_.run({}, work, {}, blocks);
  postprocess(store_);
}

template <class T>
size_t BatchTransform<T>::bytes() const {
  return lanes_.bytes() + (load_.positions.size() + store_.positions.size()) * sizeof(int32_t) +
         (load_.rotations.capacity() + store_.rotations.capacity()) * sizeof(Rotation<T>);
}

template <class T>
BatchTransform<T>::Side::Side(const Stage& stage, const Lines<T>& lines)
    : stage(stage), lines(lines) {
  const Signal<T>& signal = lines.signal;
  const bool are_side_by_side = lines.line_step == 2 && signal.is_plain(stage.points);
  transfer = are_side_by_side && (stage.postprocess || stage.pass_can_interleave)
                 ? Transfer::direct
                 : Transfer::staged;
  // Rows are, if there is little between them.
  is_prefetched = signal.part == Signal<T>::kNativePart && std::abs(signal.step) <= 2 &&
                  std::abs(lines.line_step) <= 3 * stage.points;
}

template <class T>
void BatchTransform<T>::run(const Lines<T>& input, const Lines<T>& output, int64_t count) const {
  Side from(load_, input);
  Side to(store_, output);
  if (are_consecutive(input, load_.points) && are_consecutive(output, store_.points)) {
    from.transfer = to.transfer = Transfer::joined;
  }
  if (lanes_.has_one_pass()) to.is_prefetched = false;

  const Scratch work(blocks_ * lanes_.work_bytes());
  while (count >= lanes()) {
    const int blocks = count >= blocks_ * lanes() ? blocks_ : static_cast<int>(count) / lanes();
    run_blocks(from, to, blocks, lanes(), work.as<T>());
    count -= blocks * lanes();
  }
  from.transfer = to.transfer = Transfer::staged;
  if (count > 0) run_blocks(from, to, 1, static_cast<int>(count), work.as<T>());
}

// Moves both sides on to the next lines.
template <class T>
void BatchTransform<T>::run_blocks(Side& input, Side& output, int blocks, int lanes,
                                   T* work) const {
  move(input, blocks, lanes, work);
  postprocess(input, blocks, lanes, work);
  lanes_.run(endpoint_of(input, blocks), work, endpoint_of(output, blocks), blocks);
  postprocess(output, blocks, lanes, work);
  move(output, blocks, lanes, work);
  for (Side* side : {&input, &output}) side->lines = side->lines.from(blocks * lanes);
}

// A pass prefetches the next blocks of rows. Of lines side by side it does the same, if they would
// still be in the cache by then, and else prefetches the next butterfly.
template <class T>
Endpoint<T> BatchTransform<T>::endpoint_of(const Side& side, int blocks) const {
  const Signal<T>& signal = side.lines.signal;
  const int64_t block_step = lanes() * side.lines.line_step;
  const T* next_blocks = signal.parts() + blocks * block_step;
  Endpoint<T> points;
  if (side.transfer == Transfer::direct && !side.stage.postprocess) {
    const bool would_stay = blocks_ > 1 && signal.step * sizeof(T) % kConflictingBytes != 0;
    points = Endpoint<T>::interleaved(signal, 0, signal.step);
    points.block_step = block_step;
    points.ahead = {would_stay ? next_blocks : signal.parts() + signal.step, signal.step,
                    block_step, false};
  }
  if (side.is_prefetched) points.ahead = {next_blocks, block_step / lanes_.length(), block_step};
  return points;
}

template <class T>
void BatchTransform<T>::move(const Side& side, int blocks, int lanes, T* work) const {
  if (side.transfer == Transfer::direct) return;
  const Stage& stage = side.stage;
  const int joined = side.transfer == Transfer::joined ? blocks : 1;
  for (int block = 0; block < blocks; block += joined) {
    Signal<T> signal = side.lines.from(block * lanes).signal;
    signal.re_length *= joined;
    signal.im_length *= joined;
    stage.move(signal, joined * side.lines.line_step,
               {work, &stage.positions[block * stage.points], joined * stage.points, lanes,
                side.is_prefetched});
  }
}

template <class T>
void BatchTransform<T>::postprocess(const Side& side, int blocks, int lanes, T* work) const {
  const Stage& stage = side.stage;
  rotate(stage, blocks, work);
  for (int block = 0; stage.postprocess && block < blocks; ++block) {
    const Signal<T> spectra = side.lines.from(block * lanes).signal;
    stage.postprocess->run({work, &stage.positions[block * stage.points], stage.points, lanes},
                           side.transfer == Transfer::direct ? &spectra : nullptr);
  }
}

template class BatchTransform<float>;
template class BatchTransform<double>;

}  // namespace planish::cpu::fft
