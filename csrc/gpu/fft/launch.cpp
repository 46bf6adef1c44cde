#include "gpu/fft/launch.h"

#include <algorithm>

#include "common/complex.h"
#include "core/arithmetic.h"
#include "core/trace.h"
#include "gpu/fft/costs.h"
#include "gpu/fft/operands.h"
#include "gpu/fft/specs.h"

namespace planish::gpu::fft {
namespace {

using namespace fft_pass;
using fourier::Kind;
using fourier::Problem;

// Line numbers are 32-bit in the shader.
constexpr int64_t kMostLinesInDispatch = int64_t{1} << 30;

// A plan of several passes takes this much of the batch at a time, which bounds its scratch.
// Chunks small enough to stay in cache were slower on an H100, for the gaps between dispatches.
constexpr int64_t kChunkBytes = int64_t{256} << 20;
constexpr int64_t kFewestNeighbours = 16;

// 2^64 / parts, rounded.
uint64_t phase_of(int64_t parts) { return ((__uint128_t{1} << 64) + parts / 2) / parts; }

Request request_of(const Job& job, const Side& input, const Side& output) {
  const bool store_across = !job.stages.is_tiled() && is_across(output, job.batch);
  return {
      .length = job.problem.length,
      .kind = job.problem.kind,
      .load_across = is_across(input, job.batch),
      .store_across = store_across,
      .between_across = store_across && job.batch.shape.back() >= kFewestLinesSideBySide,
      .conditions = {.is_small = job.batch.size() < kFewestPointsInLargeJob / job.problem.length,
                     .is_ragged_across =
                         store_across && output.operand.step % kPointsInSector != 0},
      .is_tiled = job.stages.is_tiled(),
      .lines = job.stages.lines,
      .row_points = job.row_points};
}

class Launcher {
 public:
  Launcher(const Job& job, uint32_t max_threads)
      : problem_(job.problem),
        stages_(job.stages),
        batch_(job.batch),
        context_(Context::of(problem_.output.array->device())),
        input_(side_of(problem_, true, batch_)),
        output_(side_of(problem_, false, batch_)),
        request_(request_of(job, input_, output_)),
        prepared_(PreparedPlan::get(context_, request_, max_threads, job.table_fft)),
        plan_(prepared_->plan) {
    if (stages_.is_tiled()) output_.may_halve = false;
    for (size_t index = 0; is_possible() && index < plan_.passes.size(); ++index) {
      kernels_.push_back(kernel_for(index));
    }
  }

  bool is_possible() const {
    if (plan_.passes.empty()) return false;
    return !stages_.is_tiled() ||
           (tile_bytes() <= kMaxThreadgroupBytes && batch_.size() <= kMostLinesInDispatch);
  }

  // The limit of a pipeline that allows fewer threads than its pass uses, if there is one.
  std::optional<uint32_t> exceeded_limit() const {
    for (size_t index = 0; index < kernels_.size(); ++index) {
      const uint32_t limit = kernels_[index]->max_threads();
      if (limit < plan_.passes[index].shape.threads()) return limit;
    }
    return std::nullopt;
  }

  std::string_view algorithm() const { return plan_.algorithm(); }

  void run() const {
    if (plan_.passes.size() == 1) {
      for_each_chunk(batch_, kMostLinesInDispatch, [&](const Chunk& chunk) {
        dispatch(0, chunk, bound(input_, chunk.offsets[1]), bound(output_, chunk.offsets[0]));
      });
      return;
    }
    const int64_t line_bytes = plan_.points() * sizeof(Complex<float>);
    const int64_t fewest = request_.load_across || request_.store_across
                               ? std::min(kFewestNeighbours, kMostLinesInDispatch / plan_.points())
                               : 1;
    const int64_t lines = std::max({kChunkBytes / line_bytes, fewest, int64_t{1}});
    for_each_chunk(batch_, lines, [&](const Chunk& chunk) { run_passes(chunk); });
  }

 private:
  uint32_t tile_bytes() const {
    const uint32_t words = plan_.passes.front().shape.lines * stages_.frames.tile_pitch;
    return stages_.is_tiled() ? round_up(words * sizeof(float), 16) : 0;
  }

  // Passes alternate between two buffers, the second of which is the output if it has room. The
  // last pass of a transform writes its columns where it read them, so it can work in place.
  void run_passes(const Chunk& chunk) const {
    const Side output = bound(output_, chunk.offsets[0]);
    const bool output_has_room = output.form == kComplex && output.points() >= plan_.points() &&
                                 request_.between_across == request_.store_across;
    Side as_buffer = output;
    as_buffer.operand.length = plan_.points();
    std::optional<Array> buffers[2];
    const auto buffer = [&](int which) {
      if (which == 1 && output_has_room) return as_buffer;
      if (!buffers[which]) {
        buffers[which] = context_.empty({chunk.lines(), plan_.points()}, DType::complex64);
      }
      return scratch_side(*buffers[which], chunk, plan_.points(), request_.between_across);
    };

    Side source = bound(input_, chunk.offsets[1]);
    int holder = 1;
    for (size_t index = 0; index + 1 < plan_.passes.size(); ++index) {
      const Pass& pass = plan_.passes[index];
      holder = pass.output_span == pass.columns ? 0 : 1 - holder;
      const Side target = buffer(holder);
      dispatch(index, chunk, source, target);
      source = target;
    }
    dispatch(plan_.passes.size() - 1, chunk, source, output);
  }

  std::shared_ptr<const Kernel> kernel_for(size_t index) const {
    const bool is_first = index == 0;
    const bool is_last = index + 1 == plan_.passes.size();

    // Scratch or the output, whichever a chunk uses. Only a step of 1 is compiled in.
    const bool is_dense =
        !request_.between_across && (request_.store_across || output_.operand.step == 1);
    const Side between{
        .form = kComplex,
        .part = kFloat32,
        .operand = {.step = is_dense ? 1 : 0, .length = static_cast<uint32_t>(plan_.points())}};
    return context_.kernel(spec_for(
        plan_.passes[index], request_, is_first ? bound(input_, 0) : between,
        is_last ? bound(output_, 0) : between, std::min<uint32_t>(batch_.shape.size(), kBatchAxes),
        stages_.options & ((is_first ? kFramed : 0U) | (is_last ? ~kFramed : 0U))));
  }

  void dispatch(size_t index, const Chunk& chunk, const Side& source, const Side& target) const {
    const Pass& pass = plan_.passes[index];
    const bool is_last = index + 1 == plan_.passes.size();
    const bool conjugates_input =
        problem_.inverse && index == 0 && problem_.kind != Kind::from_real;
    const bool conjugates_output = problem_.inverse && is_last && problem_.kind != Kind::to_real;
    const bool is_paired = has(pass.shape.options, kPaired);
    const auto lines = static_cast<uint32_t>(
        chunk.lines() * (is_paired ? paired_lines(pass.columns) : pass.columns));
    const auto groups = static_cast<uint32_t>(ceil_div(lines, pass.shape.lines));
    Frames frames = stages_.frames;
    frames.first += chunk.first;
    const Arguments arguments{
        .input = source.operand,
        .output = target.operand,
        .frames = frames,
        .twiddle_phase = phase_of(int64_t{pass.twiddle_span} * pass.length),
        .untangle_phase = phase_of(2 * request_.points()),
        .lines = lines,
        .batch = {static_cast<uint32_t>(chunk.shape[0]), static_cast<uint32_t>(chunk.shape[1])},
        .length = pass.length,
        .columns = pass.columns,
        .twiddle_span = pass.twiddle_span,
        .output_span = pass.output_span,
        .points = static_cast<uint32_t>(request_.points()),
        .last_group = index % 2 == 1 ? groups - 1 : 0,
        .input_sign = conjugates_input ? -1.0F : 1.0F,
        .output_sign = conjugates_output ? -1.0F : 1.0F,
        .scale = is_last ? static_cast<float>(problem_.scale *
                                              real_scale(problem_.kind, problem_.length))
                         : 1.0F,
    };
    const Geometry geometry{
        {groups}, {pass.shape.threads()}, std::max(threadgroup_bytes(pass.shape), tile_bytes())};

    const auto& [twiddles, filter, chirp, powers] = prepared_->tables[index];
    const auto table = [&](const Array* array) { return buffer_of(array ? *array : twiddles); };
    context_.dispatch(
        *kernels_[index], geometry,
        {buffer_of(*source.array), buffer_of(*source.imaginary), buffer_of(*target.array),
         buffer_of(*target.imaginary), buffer_of(twiddles), buffer_of(filter), buffer_of(chirp),
         buffer_of(powers), table(stages_.window), table(stages_.bands), table(stages_.weights),
         bytes_of(arguments)});
  }

  const Problem& problem_;
  const FrameStages& stages_;
  const Loop<2>& batch_;
  Context& context_;
  Side input_;
  Side output_;
  Request request_;
  std::shared_ptr<const PreparedPlan> prepared_;
  const Plan& plan_;
  std::vector<std::shared_ptr<const Kernel>> kernels_;
};

}  // namespace

bool launch(const Job& job) {
  const int64_t length = job.problem.length;
  if (length > kLongestTransform) {
    fail<DeviceError>("fft", "n is ", length, ", but a GPU transforms at most ", kLongestTransform,
                      " points; use device='cpu'");
  }
  for (uint32_t max_threads = kMaxThreadsPerGroup;;) {
    const Launcher launcher(job, max_threads);
    if (!launcher.is_possible()) {
      if (job.stages.is_tiled() || job.row_points != 0) return false;
      fail<DeviceError>("fft", "length ", length, " has no plan on a GPU that allows only ",
                        max_threads, " threads a group");
    }
    const std::optional<uint32_t> limit = launcher.exceeded_limit();
    if (!limit) {
      if (!job.is_step) trace_algorithm(launcher.algorithm());
      launcher.run();
      return true;
    }
    max_threads = *limit;
  }
}

}  // namespace planish::gpu::fft
