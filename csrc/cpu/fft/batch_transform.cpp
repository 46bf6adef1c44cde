#include "cpu/fft/batch_transform.h"

#include <algorithm>

namespace planish::cpu::fft {
namespace {

// Blocks are done together up to this size, at which a call costs a tenth of its work.
constexpr size_t kBundleBytes = 8 << 10;

// Lines side by side are read two blocks wide, while the work space stays in level 2 cache.
constexpr size_t kLargestPairedBytes = 300 << 10;

// Points that are a multiple of this apart compete for a few sets of the cache.
constexpr int64_t kConflictingBytes = 1024;

// Whether each line is whole, and ends where the next begins.
template <class T>
bool are_consecutive(const Lines<T>& lines, int points) {
  const Signal<T>& signal = lines.signal;
  return lines.line_step == points * signal.step && signal.re_length == points &&
         (signal.im_length == points || signal.im_length == 0) && signal.window == nullptr &&
         !signal.halves_first;
}

template <class T>
bool are_side_by_side(const Lines<T>& lines, int points) {
  return lines.line_step == 2 && lines.signal.is_plain(points);
}

// Whether the lines are rows, with little between them.
template <class T>
bool are_close_rows(const Lines<T>& lines, int points) {
  return lines.signal.part == Signal<T>::kNativePart && std::abs(lines.signal.step) <= 2 &&
         std::abs(lines.line_step) <= 3 * points;
}

int blocks_for(size_t work_bytes, bool is_strided) {
  const size_t fewest = is_strided && work_bytes <= kLargestPairedBytes ? 2 : 1;
  return static_cast<int>(std::max(kBundleBytes / work_bytes, fewest));
}

}  // namespace

template <class T>
BatchTransform<T>::BatchTransform(const LanePlan& plan, bool inverse,
                                  const std::optional<Untangling<T>>& untangling, bool is_strided)
    : staging_(&kernels<StagingKernels<T>>()),
      lanes_(plan, inverse),
      untangling_(untangling),
      blocks_(blocks_for(lanes_.work_bytes(), is_strided)),
      input_points_(lanes_.length() + (untangling && untangling->comes_first())),
      output_points_(lanes_.length() + (untangling && !untangling->comes_first())) {
  const auto in_every_block = [&](const int32_t* slots, int points) {
    std::vector<int32_t> all(blocks_ * points);
    for (int index = 0; index < blocks_ * points; ++index) {
      all[index] = slots[index % points] + index / points * lanes_.work_slots();
    }
    return all;
  };
  input_slots_ = in_every_block(lanes_.input_slots(), input_points_);
  output_slots_ = in_every_block(lanes_.output_slots(), output_points_);
}

template <class T>
size_t BatchTransform<T>::bytes() const {
  return lanes_.bytes() + (input_slots_.size() + output_slots_.size()) * sizeof(int32_t);
}

template <class T>
void BatchTransform<T>::run(const Lines<T>& input, const Lines<T>& output, int64_t count) const {
  using enum Way;
  Side from{input, input_slots_, input_points_};
  Side to{output, output_slots_, output_points_};
  const bool pass_reads = input_points_ == lanes_.length();
  const bool pass_writes = output_points_ == lanes_.length();
  if (are_side_by_side(input, from.points) && (!pass_reads || lanes_.can_read_interleaved())) {
    from.way = direct;
  }
  if (are_side_by_side(output, to.points) && (!pass_writes || lanes_.can_write_interleaved())) {
    to.way = direct;
  }
  if (are_consecutive(input, from.points) && are_consecutive(output, to.points)) {
    from.way = to.way = joined;
  }
  from.is_prefetched = are_close_rows(input, from.points);
  to.is_prefetched = are_close_rows(output, to.points) && !lanes_.has_one_pass();

  const Scratch work(blocks_ * lanes_.work_bytes());
  while (count >= lanes()) {
    const int blocks = count >= blocks_ * lanes() ? blocks_ : static_cast<int>(count) / lanes();
    run_blocks(from, to, blocks, lanes(), work.as<T>());
    from.lines = from.lines.from(blocks * lanes());
    to.lines = to.lines.from(blocks * lanes());
    count -= blocks * lanes();
  }
  from.way = to.way = staged;
  if (count > 0) run_blocks(from, to, 1, static_cast<int>(count), work.as<T>());
}

template <class T>
void BatchTransform<T>::run_blocks(const Side& input, const Side& output, int blocks, int lanes,
                                   T* work) const {
  const bool untangles_first = input.points > lanes_.length();
  const bool untangles_last = output.points > lanes_.length();
  LaneSource<T> source;
  if (input.way == Way::direct && !untangles_first) {
    const Signal<T>& signal = input.lines.signal;
    source = {LaneSource<T>::Form::interleaved, signal.parts(), signal.step, 0, lanes_.slot_size()};
  }
  LaneTarget<T> target;
  if (output.way == Way::direct && !untangles_last) {
    const Signal<T>& signal = output.lines.signal;
    target = {signal.parts(), signal.step, signal.scale, 0, lanes_.slot_size()};
  }
  source.ahead = lookahead(input, blocks);
  target.ahead = lookahead(output, blocks);

  stage(staging_->read_lines, input, blocks, lanes, work);
  if (untangles_first) untangle(input, blocks, lanes, work);
  lanes_.run(source, work, target, blocks);
  if (untangles_last) untangle(output, blocks, lanes, work);
  stage(staging_->write_lines, output, blocks, lanes, work);
}

// Of rows, the next blocks. Of lines side by side the same, if they would still be in the cache by
// then, and else the next butterfly.
template <class T>
Lookahead<T> BatchTransform<T>::lookahead(const Side& side, int blocks) const {
  const Signal<T>& signal = side.lines.signal;
  const int64_t block_step = lanes() * side.lines.line_step;
  const T* next_blocks = signal.parts() + blocks * block_step;
  if (side.is_prefetched) return {next_blocks, block_step / lanes_.length(), block_step};
  if (side.way != Way::direct || side.points > lanes_.length()) return {};
  const bool would_stay = blocks_ > 1 && signal.step * sizeof(T) % kConflictingBytes != 0;
  return {would_stay ? next_blocks : signal.parts() + signal.step, signal.step, block_step, false};
}

template <class T>
Slots<T> BatchTransform<T>::block_of(const Side& side, int block, int lanes, T* work) const {
  return {work, &side.slots[block * side.points], side.points, lanes, side.is_prefetched};
}

template <class T>
void BatchTransform<T>::stage(Stage kernel, const Side& side, int blocks, int lanes,
                              T* work) const {
  const Lines<T>& lines = side.lines;
  if (side.way == Way::joined) {
    Signal<T> joined = lines.signal;
    joined.re_length *= blocks;
    joined.im_length *= blocks;
    kernel(joined, blocks * lines.line_step,
           {work, side.slots.data(), blocks * side.points, lanes, side.is_prefetched});
  }
  for (int block = 0; side.way == Way::staged && block < blocks; ++block) {
    kernel(lines.from(block * lanes).signal, lines.line_step, block_of(side, block, lanes, work));
  }
}

template <class T>
void BatchTransform<T>::untangle(const Side& side, int blocks, int lanes, T* work) const {
  for (int block = 0; block < blocks; ++block) {
    const Slots<T> slots = block_of(side, block, lanes, work);
    if (side.way == Way::direct) {
      const Signal<T> spectra = side.lines.from(block * lanes).signal;
      untangling_->run(slots, &spectra);
    } else {
      untangling_->run(slots, nullptr);
    }
  }
}

template class BatchTransform<float>;
template class BatchTransform<double>;

}  // namespace planish::cpu::fft
