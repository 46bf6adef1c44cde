// A length is a product of the lengths of its passes, as in the four-step algorithm:
//
//   fft(x) = fft(fft(x.reshape(p, -1), axis=0) * twiddles, axis=1).T.ravel()
//
// A pass whose length has a large prime factor
// convolves, by Rader's or Bluestein's algorithm. If that factor is too large for a pass, the whole
// transform is one convolution, by Bluestein's.
#include "gpu/fft/planner.h"

#include <algorithm>
#include <map>

#include "core/arithmetic.h"
#include "core/fft/numbers.h"
#include "gpu/fft/costs.h"
#include "gpu/fft/pass_planner.h"

namespace planish::gpu::fft {
namespace {

using namespace fft_pass;
using fourier::Kind;

// Fewer would leave another pass too few columns to read together.
constexpr int64_t kFewestPointsInColumn = 8;

// A transform that needs three passes or more has no use for a shorter one.
constexpr int64_t kShortestOfThree = 128;

// For each padded point. No pass by Bluestein's algorithm is cheaper, which cuts the search short.
constexpr double kLeastChirpedCost = 0.7;

// With a prime factor above this, a convolution may be quicker than its butterfly.
constexpr int64_t kLargestCheapPrime = 13;

// The pass that only post-processes takes this many bins in each thread.
constexpr uint32_t kPostProcessedInThread = 4;
constexpr uint32_t kPostProcessingThreads = 128;

Plan operator+(Plan first, const Plan& second) {
  first.passes.insert(first.passes.end(), second.passes.begin(), second.passes.end());
  first.cost += second.cost;
  return first;
}

void keep_cheaper(Plan& best, Plan other) {
  if (other.cost < best.cost) best = std::move(other);
}

// The chirp is even, so its two ends can be one point.
std::vector<int64_t> bluestein_lengths(int64_t inputs, int64_t outputs) {
  return fourier::convolution_lengths(inputs + outputs - (inputs == outputs ? 2 : 1));
}

class Planner {
 public:
  Planner(const GpuProfile& profile, const Request& request, uint32_t max_threads)
      : profile_(profile),
        request_(request),
        max_threads_(max_threads),
        points_(request.points()),
        dispatch_cost_(dispatch_cost(profile.fft, request.conditions.is_small)),
        post_processes_(request.is_halved() && request.kind == Kind::from_real) {}

  Plan best() {
    Plan best;
    if (points_ <= kMaxPointsInGroup) best = one_pass();
    const bool may_split = !request_.keeps_rows && request_.row_points == 0;
    if (may_split && best.cost > least_cost(2, points_)) {
      keep_cheaper(best, passes_from(points_, 1));
      for (const int64_t padded : bluestein_lengths(points_, request_.outputs())) {
        if (best.cost > least_cost(2, padded)) keep_cheaper(best, passes_from(padded, 1));
      }
    }
    const bool is_better_apart = request_.row_points != 0 && best.cost > least_cost(2, points_);
    if (is_better_apart || best.cost == Plan{}.cost) return {};
    for (Pass& pass : best.passes) avoid_bank_conflicts(pass.shape);
    return best;
  }

 private:
  double least_cost(int passes, int64_t points) const {
    return passes * (1 + dispatch_cost_) * static_cast<double>(points);
  }

  Plan one_pass() {
    PassRequest request{.points = static_cast<uint32_t>(points_),
                        .store_options = request_.store_across ? kAcross : 0U,
                        .row_points = request_.row_points,
                        .lines = request_.lines,
                        .may_flatten = !request_.keeps_rows,
                        .conditions = request_.conditions};
    if (request_.load_across) request.load_options = kAcross;
    if (post_processes_) request.store_options |= kRealProcessing;
    return by_any_algorithm({request.points}, as_first(request), request_.outputs());
  }

  // The best way to finish a transform of `total` points, after passes whose lengths multiply to
  // `span`. If that is a convolution, it includes the way back through those same lengths.
  const Plan& passes_from(int64_t total, int64_t span) {
    const auto [slot, is_new] = endings_.try_emplace({total, span});
    Plan& best = slot->second;
    if (!is_new) return best;

    const int64_t rest = total / span;
    if (span > 1 && rest <= kMostPointsInColumn) best = last_pass(total, span);
    // Any other way takes two passes, or three in a convolution.
    if (best.cost <= least_cost(total == points_ ? 2 : 3, total)) return best;
    for (const int64_t length : fourier::divisors(rest)) {
      if (!is_worth_trying(length, rest)) continue;
      const Plan& later = passes_from(total, span * length);
      if (later.cost < best.cost) keep_cheaper(best, around(later, total, span, length));
    }
    return best;
  }

  // Passes of about equal length are the best, and keep the search short. But a large prime may be
  // best alone.
  static bool is_worth_trying(int64_t length, int64_t rest) {
    const int64_t later = rest / length;
    if (std::min(length, later) < kFewestPointsInColumn || length > kMostPointsInColumn)
      return false;
    const bool is_too_long = length > kMaxRadix * later;
    const bool is_too_short = later > kMaxRadix * length && length < kShortestOfThree;
    return !(is_too_long || is_too_short) || fourier::largest_prime_factor(rest) > kMaxRadix;
  }

  // `later`, with a pass of `length` before it and, in a convolution, another after it.
  Plan around(const Plan& later, int64_t total, int64_t span, int64_t length) {
    const bool convolves = total != points_;
    const Pass forward = column_pass(total, length, span);
    PassRequest request = request_for(forward, span == 1, false);
    if (span == 1) request = as_first(request);
    if (!convolves) return by_any_algorithm(forward, request, length) + later;

    const Pass back = column_pass(total, length, total / span / length);
    PassRequest back_request = request_for(back, false, span == 1 && !post_processes_);
    if (span > 1) return shaped(forward, request) + later + shaped(back, back_request);

    request.load_options |= kChirp;
    back_request.store_options |= kChirp;
    back_request.options |= kConvolved;
    return shaped(forward, request) + later + shaped(back, back_request) + post_processing_pass();
  }

  // Of a transform. In a convolution, it also filters and is the first of the way back.
  Plan last_pass(int64_t total, int64_t span) {
    Pass pass = column_pass(total, total / span, span);
    if (total != points_) pass.output_span = 1;
    PassRequest request = request_for(pass, false, total == points_ && !post_processes_);
    if (total != points_) {
      request.options |= kFilter;
      return shaped(pass, request);
    }
    Plan best = by_any_algorithm(pass, request, pass.length) + post_processing_pass();
    if (post_processes_ && !request_.store_across) {
      request.options |= kPaired;
      request.store_options |= kRealProcessing;
      request.conditions.is_ragged_across = true;
      keep_cheaper(best, shaped(pass, request));
    }
    return best;
  }

  // For mirrored bins that end up in different groups.
  Plan post_processing_pass() const {
    if (!post_processes_) return {.cost = 0};
    const Shape shape{.points = kPostProcessedInThread,
                      .row_points = kPostProcessedInThread,
                      .radices = 1,
                      .stages = 1,
                      .threads_per_line = 1,
                      .lines = std::min(kPostProcessingThreads, max_threads_),
                      .line_pitch = kPostProcessedInThread,
                      .options = kColumns | kFromReal | (request_.store_across ? kBatchFirst : 0U),
                      .load_options = kAcross | kRealProcessing,
                      .store_options = kAcross};
    const auto columns = static_cast<uint32_t>(ceil_div(points_ + 1, kPostProcessedInThread));
    return {{{kPostProcessedInThread, columns, 1, columns, shape}}, least_cost(1, points_)};
  }

  static Pass column_pass(int64_t total, int64_t length, int64_t span) {
    return {static_cast<uint32_t>(length), static_cast<uint32_t>(total / length),
            static_cast<uint32_t>(span), static_cast<uint32_t>(span)};
  }

  // Its lines are neighbours along the batch if they are so in what it reads or writes.
  PassRequest request_for(const Pass& pass, bool is_first, bool is_last) const {
    const bool reads_batch = is_first ? request_.load_across : request_.between_across;
    const bool writes_batch = is_last ? request_.store_across : request_.between_across;
    const bool is_ragged = request_.between_across
                               ? request_.conditions.is_ragged_across
                               : pass.output_span % profile_.fft.points_in_sector != 0;
    return {.points = pass.length,
            .options = kColumns | (reads_batch || writes_batch ? kBatchFirst : 0U) |
                       (pass.twiddle_span > 1 ? kTwiddle : 0U),
            .load_options = kAcross,
            .store_options = pass.output_span > 1 || writes_batch ? kAcross : 0U,
            .conditions = {request_.conditions.is_small, is_ragged}};
  }

  PassRequest as_first(PassRequest request) const {
    if (request_.kind != Kind::to_real) return request;
    if (request_.is_halved()) request.load_options |= kRealProcessing;
    if (!request_.is_halved()) request.options |= kHalveFirst;
    return request;
  }

  Plan by_any_algorithm(const Pass& pass, PassRequest request, int64_t outputs) {
    const int64_t prime = fourier::largest_prime_factor(pass.length);
    Plan best = prime <= kMaxRadix ? shaped(pass, request) : Plan{};
    if (prime <= kLargestCheapPrime || request.row_points != 0) return best;

    request.options |= kFilter | kConvolved;
    if (prime == pass.length && !request_.keeps_rows &&
        !has(request.load_options | request.store_options, kRealProcessing)) {
      PassRequest rader = request;
      rader.points = pass.length - 1;
      rader.options |= kRader;
      keep_cheaper(best, shaped(pass, rader));
    }
    request.load_options |= kChirp;
    request.store_options |= kChirp;
    for (const int64_t padded : bluestein_lengths(pass.length, outputs)) {
      request.points = padded;
      if (best.cost > kLeastChirpedCost * padded * pass.columns)
        keep_cheaper(best, shaped(pass, request));
    }
    return best;
  }

  Plan shaped(Pass pass, const PassRequest& request) {
    const auto [slot, is_new] = shapes_.try_emplace(request);
    if (is_new) slot->second = plan_pass(profile_, request, max_threads_);
    if (!slot->second) return {};
    pass.shape = slot->second->shape;
    return {{pass},
            (slot->second->cost * request.points + dispatch_cost_ * pass.length) * pass.columns};
  }

  const GpuProfile& profile_;
  Request request_;
  uint32_t max_threads_;
  int64_t points_;
  double dispatch_cost_;
  bool post_processes_;
  std::map<PassRequest, std::optional<PassPlan>> shapes_;
  std::map<std::pair<int64_t, int64_t>, Plan> endings_;
};

}  // namespace

std::string_view Plan::algorithm() const {
  const auto any = [&](uint32_t Shape::* options, uint32_t option) {
    return std::ranges::any_of(passes,
                               [&](const Pass& pass) { return has(pass.shape.*options, option); });
  };
  if (any(&Shape::load_options, kChirp)) return "bluestein";
  return any(&Shape::options, kRader) ? "rader" : "stockham";
}

Plan plan_transform(const GpuProfile& profile, const Request& request, uint32_t max_threads) {
  return Planner(profile, request, max_threads).best();
}

}  // namespace planish::gpu::fft
