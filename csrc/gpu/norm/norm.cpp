// Plans and launches the shaders of metal/norm.
#include "gpu/norm/norm.h"

#include <bit>
#include <cmath>

#include "core/arithmetic.h"
#include "core/trace.h"
#include "gpu/context.h"
#include "gpu/elements/plan.h"
#include "norm/arguments.h"

namespace planish::gpu::norms {
namespace {

using planish::norms::Job;
using planish::norms::Shape;

constexpr int64_t kLeastAlongRow = 8;  // threads, so that they read a line of the cache together

// How the threads of a team lie on its lines (metal/norm/moments.h).
struct Team {
  int64_t across = 1;
  int64_t along = 1;
  int64_t packets = 1;
  int64_t packet_length = 1;

  int64_t size() const { return across * along; }
  int64_t piece() const { return along * packets * packet_length; }
};

int64_t power_of_two_from(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value)));
}

// The longest packet that every operand can load whole. It stays within one row.
int64_t packet_length(const Job& job) {
  if (!job.shape.has_rows()) return 1;
  int64_t starts = job.shape.length;
  const bool reads_weights = job.weight_period == 0;
  for (const Array* array :
       {&job.x, job.y, job.weight ? &*job.weight : nullptr, job.bias ? &*job.bias : nullptr}) {
    if (array == nullptr) continue;
    starts |= kPacketBits / bits_of(array->dtype());
    if (reads_weights || array == &job.x || array == job.y) starts |= array->offset();
  }
  return starts & -starts;
}

// The team that holds most of a line, with `across` lines.
Team team_for(const ElementProfile& profile, int64_t length, int64_t across, int64_t packet_length,
              int64_t most_threads, int64_t most_values) {
  const int64_t packets = length / packet_length;
  const int64_t least = std::min(power_of_two_from(packets), kLeastAlongRow / across);
  const int64_t wanted =
      std::max(power_of_two_from(ceil_div(length, profile.values_in_thread)), least);
  const int64_t along = std::min(wanted, most_threads / across);
  return {across, along, std::min(ceil_div(packets, along), most_values / packet_length),
          packet_length};
}

int64_t widest_across(const Shape& shape) {
  return std::min<int64_t>(power_of_two_from(shape.inner), kSimdWidth);
}

// A team that holds whole groups, if there is one. The rows of a group count as one line.
std::optional<Team> whole_team(const ElementProfile& profile, const Job& job,
                               int64_t most_threads) {
  const Shape& shape = job.shape;
  if (job.y == nullptr || (job.weight_period > 0 && !shape.has_rows())) return std::nullopt;
  const int64_t length = shape.group * shape.length;
  const int64_t widest = widest_across(shape);
  const int64_t narrowest = std::min(widest, 8 * profile.least_load_bytes / bits_of(job.x.dtype()));
  for (int64_t across = widest; across >= narrowest; across /= 2) {
    const Team team =
        team_for(profile, length, across, packet_length(job), most_threads, kMostNormValues);
    if (team.piece() >= length) return team;
  }
  return std::nullopt;
}

class Launcher {
 public:
  Launcher(const Job& job, int64_t most_threads)
      : job_(job), context_(Context::of(job.x.device())), most_threads_(most_threads) {}

  // False, with nothing queued, if a pipeline allows fewer threads than the plan has.
  bool run() const {
    const std::optional<Team> team = whole_team(profile_, job_, most_threads_);
    return team ? run_whole(*team) : run_in_pieces();
  }

 private:
  struct Stage {
    std::shared_ptr<const Kernel> kernel;
    uint32_t threads;
    Team team;

    bool fits() const { return kernel->max_threads() >= threads; }
  };

  Stage prepare(NormStage stage, const Team& team, bool takes_weights) const {
    const auto type_of = [&](const std::optional<Array>& array) {
      return takes_weights && array ? element_type_of(array->dtype()) : 0;
    };
    const bool repeats = stage == NormStage::whole && job_.weight_period > 0;
    const uint32_t flags =
        (job_.subtracts_mean ? kSubtractsMean : 0) | (job_.shape.has_rows() ? 0 : kHasColumns) |
        (repeats ? kRepeatsWeights : 0) | (job_.y == nullptr ? kGivesFactors : 0);
    KernelSpec spec{"norm/norm", stage == NormStage::merge ? "norm_merge" : "norm_lines"};
    spec.threads = std::max(team.size(), std::min<int64_t>(profile_.threads, most_threads_));
    spec.set({{"kStage", static_cast<uint32_t>(stage)},
              {"kFlags", flags},
              {"kThreads", spec.threads},
              {"kAcross", team.across},
              {"kAlong", team.along},
              {"kPackets", team.packets},
              {"kPacketLength", team.packet_length},
              {"kDataType", element_type_of(job_.x.dtype())},
              {"kWeightType", type_of(job_.weight)},
              {"kBiasType", type_of(job_.bias)}});
    return {context_.kernel(spec), spec.threads, team};
  }

  NormArguments arguments_for(const Team& team) const {
    const Shape& shape = job_.shape;
    return {.x_offset = job_.x.offset(),
            .y_offset = job_.y != nullptr ? job_.y->offset() : 0,
            .weight_offset = job_.weight ? job_.weight->offset() : 0,
            .bias_offset = job_.bias ? job_.bias->offset() : 0,
            .centre_offset = job_.factors != nullptr ? job_.factors->centre.offset() : 0,
            .length = shape.length,
            .inner = shape.inner,
            .group = shape.group,
            .pieces = static_cast<uint32_t>(ceil_div(shape.length, team.piece())),
            .strips = static_cast<uint32_t>(ceil_div(shape.inner, team.across)),
            .weight_period = static_cast<uint32_t>(job_.weight_period),
            .eps = static_cast<float>(job_.eps),
            .root_of_eps = static_cast<float>(std::sqrt(job_.eps)),
            .share = 1 / static_cast<float>(shape.group * shape.length)};
  }

  // A buffer that a stage does not use is bound to x.
  Argument buffer_or_x(const std::optional<Array>& array) const {
    return buffer_of(array ? *array : job_.x);
  }

  void launch(const Stage& stage, int64_t teams, NormArguments arguments,
              const std::array<Argument, 6>& buffers) const {
    if (std::max(teams, job_.weight_period) > INT32_MAX)
      fail<ValueError>("planish", "x has too many lines for a norm on ", context_.device());
    const int64_t in_threadgroup = stage.threads / stage.team.size();
    const int64_t threadgroups = ceil_div(teams, in_threadgroup);
    arguments.teams = static_cast<uint32_t>(teams);
    const int64_t most = profile_.values_in_dispatch /
                         (stage.threads * stage.team.packets * stage.team.packet_length);
    for (int64_t first = 0; first < threadgroups; first += most) {
      arguments.first_team = static_cast<uint32_t>(first * in_threadgroup);
      const auto count = static_cast<uint32_t>(std::min(threadgroups - first, most));
      context_.dispatch(*stage.kernel, {{count}, {stage.threads}},
                        {buffers[0], buffers[1], buffers[2], buffers[3], buffers[4], buffers[5],
                         bytes_of(arguments)});
    }
  }

  bool run_whole(const Team& team) const {
    const Stage stage = prepare(NormStage::whole, team, true);
    if (!stage.fits()) return false;
    trace_algorithm("one_pass");
    const Shape& shape = job_.shape;
    NormArguments arguments = arguments_for(team);
    arguments.length *= shape.group;
    arguments.weight_period /= shape.group;
    arguments.weight_repeats = static_cast<uint32_t>(shape.length);
    const Argument x = buffer_of(job_.x);
    const Argument y = buffer_of(*job_.y);
    launch(stage, shape.outer / shape.group * arguments.strips, arguments,
           {x, y, buffer_or_x(job_.weight), buffer_or_x(job_.bias), y, x});
    return true;
  }

  bool run_in_pieces() const {
    const Shape& shape = job_.shape;
    const Team team =
        team_for(profile_, shape.length, widest_across(shape), packet_length(job_),
                 std::min<int64_t>(profile_.threads, most_threads_),
                 shape.has_rows() ? profile_.values_in_thread : int64_t{kMostNormValues});
    const NormArguments arguments = arguments_for(team);
    const int64_t in_group = shape.group * arguments.pieces;
    const Team mergers{.along = std::min(power_of_two_from(in_group), most_threads_)};

    const bool folds_weights = job_.weight_period > 0;
    const Stage measure = prepare(NormStage::measure, team, false);
    const Stage merge = prepare(NormStage::merge, mergers, folds_weights);
    const Stage apply =
        job_.y != nullptr ? prepare(NormStage::apply, team, !folds_weights) : measure;
    if (!measure.fits() || !merge.fits() || !apply.fits()) return false;
    trace_algorithm("two_passes");

    const Array moments = context_.empty({shape.lines(), arguments.pieces, 4}, DType::float32);
    const int64_t teams = shape.outer * arguments.pieces * arguments.strips;
    const int64_t groups = shape.lines() / shape.group;
    const Argument x = buffer_of(job_.x);
    const Argument weight = buffer_or_x(job_.weight);
    const Argument bias = buffer_or_x(job_.bias);
    const Argument measured = buffer_of(moments);
    launch(measure, teams, arguments, {x, measured, x, x, measured, x});
    if (job_.factors != nullptr) {
      const auto& [centre, scale, shift] = *job_.factors;
      launch(merge, groups, arguments,
             {measured, weight, bias, buffer_of(centre), buffer_of(scale), buffer_of(shift)});
      return true;
    }
    const Array factors = context_.empty({shape.lines(), 4}, DType::float32);
    const Argument merged = buffer_of(factors);
    launch(merge, groups, arguments, {measured, weight, bias, merged, merged, merged});
    launch(apply, teams, arguments, {x, buffer_of(*job_.y), weight, bias, measured, merged});
    return true;
  }

  const Job& job_;
  Context& context_;
  const ElementProfile& profile_ = context_.profile().elements;
  int64_t most_threads_;
};

}  // namespace

void run(const Job& job) {
  for (int64_t threads = kMostNormThreads; threads >= kSimdWidth; threads /= 2) {
    if (Launcher(job, threads).run()) return;
  }
  fail<DeviceError>("planish", job.x.device(), " allows a norm too few threads in a group");
}

}  // namespace planish::gpu::norms
