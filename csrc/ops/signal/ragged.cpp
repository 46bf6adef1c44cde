#include "ops/signal/ragged.h"

#include <algorithm>

#include "core/fail.h"
#include "core/parallel.h"
#include "ops/signal/lines.h"

namespace planish::signal {

void check_lengths(std::string_view function, const Array* lengths, const Dims& batch) {
  if (lengths == nullptr) return;
  const DTypeKind kind = kind_of(lengths->dtype());
  if (lengths->size() > 0 && kind != DTypeKind::signed_integer &&
      kind != DTypeKind::unsigned_integer) {
    fail<TypeError>(function, "lengths must be integers, but has dtype ", lengths->dtype());
  }
  const Dims& shape = lengths->shape();
  if (shape.size() > batch.size() || !std::equal(shape.begin(), shape.end(), batch.begin())) {
    fail<ValueError>(function, "lengths must have the shape of the batch, ", batch, ", got ",
                     shape);
  }
}

void analyse_ragged(const Ragged& ragged, const Array& audio, const Array& output,
                    const std::function<void(const Array&, const Array&)>& analyse) {
  if (ragged.lengths == nullptr) return analyse(audio, output);
  const Array lengths = dense_copy(ragged.lengths->to(Device::cpu), DType::int64);
  const std::span all(lengths.data<int64_t>(), lengths.size());
  for (const int64_t length : all) {
    if (length < 0 || length > audio.shape()[1]) {
      fail<ValueError>(ragged.function, "lengths must be from 0 to ", audio.shape()[1], ", got ",
                       length);
    }
  }
  const int64_t channels = audio.shape()[0] / lengths.size();
  const Array zero = zeros_like(output, 2, 1);
  const auto analyse_some = [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const auto part_of = [&](const Array& batch) {
        return batch.slice(0, item * channels, (item + 1) * channels);
      };
      const int64_t frames = ragged.frames_in(all[item]);
      if (frames > 0) {
        analyse(part_of(audio).slice(1, 0, all[item]), part_of(output).slice(2, 0, frames));
      }
      const Array rest = part_of(output).slice(2, frames, std::nullopt);
      if (rest.size() > 0) convert_into(part_of(zero).broadcast_to(rest.shape()), rest);
    }
  };
  if (output.device() != Device::cpu) return analyse_some(0, lengths.size());
  parallel_for_nested(lengths.size(), ragged.nanoseconds / static_cast<double>(lengths.size()),
                      analyse_some);
}

}  // namespace planish::signal
