#include "gpu/fft/launch.h"

#include <algorithm>
#include <array>

#include "common/complex.h"
#include "core/arithmetic.h"
#include "core/trace.h"
#include "gpu/fft/costs.h"
#include "gpu/fft/operands.h"

namespace planish::gpu::fft {
namespace {

using namespace fft_pass;
using fourier::Kind;
using fourier::Problem;

// Line numbers are 32-bit in the shader.
constexpr int64_t kMostLinesInDispatch = int64_t{1} << 30;

// A chunk of a batch has at least this many lines, if they are neighbours in memory.
constexpr int64_t kFewestNeighbours = 16;

// That every entry point takes, before those of its stages.
constexpr size_t kPassArguments = 7;

// 2^64 / parts, rounded.
uint64_t phase_of(int64_t parts) { return ((__uint128_t{1} << 64) + parts / 2) / parts; }

Request request_of(const FftProfile& profile, const Job& job, const PassOperand& input,
                   const PassOperand& output) {
  const bool store_across = job.row_pitch() == 0 && is_across(output, job.batch);
  return {
      .length = job.problem.length,
      .kind = job.problem.kind,
      .load_across = is_across(input, job.batch),
      .store_across = store_across,
      .between_across = store_across && job.batch.shape.back() >= kFewestLinesSideBySide,
      .conditions = {.is_small = job.batch.size() < profile.large_job_points / job.problem.length,
                     .is_ragged_across =
                         store_across && output.operand.step % profile.points_in_sector != 0},
      .keeps_rows = job.row_pitch() != 0,
      .lines = job.stages != nullptr ? job.stages->lines : uint16_t{0},
      .row_points = job.row_points};
}

// Adds what the pass's operands let the shader leave out.
Shape fitted_shape(const Pass& pass, const Request& request, const PassOperand& source,
                   const PassOperand& target) {
  Shape shape = pass.shape;
  if (source.operand.step == 1) shape.load_options |= kUnitStep;
  if (target.operand.step == 1) shape.store_options |= kUnitStep;

  // Bluestein's padding, like the caller's, lies past the operand's end.
  const int64_t spanned = int64_t{std::max(shape.points, pass.length)} * pass.columns;
  const int64_t half = ceil_div(spanned, 2);
  if (has(shape.options, kFromReal)) {
    shape.store_options |= kBounded;
  } else if (has(shape.load_options, kRealProcessing)) {
    if (source.points() <= request.points()) shape.load_options |= kBounded;
  } else {
    if (source.points() < spanned) shape.load_options |= kBounded;
    if (source.points() + (source.form == kPairs ? 1 : 0) <= half) shape.load_options |= kHalfEmpty;
  }
  if (target.points() < spanned) shape.store_options |= kBounded;
  if (target.points() <= half) shape.store_options |= kHalfEmpty;
  return shape;
}

KernelSpec plain_spec(const Shape& shape, const PassOperand& source, const PassOperand& target,
                      int batch_rank) {
  uint32_t radix_set = 0;
  for (uint32_t stage = 0; stage < shape.stages; ++stage) {
    radix_set |= 1U << (shape.radix(stage) - 1);
  }
  KernelSpec spec{.shader = "fft/pass",
                  .entry = "fft",
                  .threads = shape.threads(),
                  .registers = thread_registers(shape)};
  spec.set({{"kPoints", shape.points},
            {"kRowPoints", shape.row_points},
            {"kRadices", shape.radices},
            {"kRadixSet", radix_set},
            {"kStages", shape.stages},
            {"kThreadsPerLine", shape.threads_per_line},
            {"kLines", shape.lines},
            {"kRounds", shape.rounds},
            {"kLinePitch", shape.line_pitch},
            {"kSwizzle", shape.swizzle},
            {"kOptions", shape.options},
            {"kLoadOptions", shape.load_options},
            {"kStoreOptions", shape.store_options},
            {"kLoadForm", source.form},
            {"kLoadPart", source.part},
            {"kStoreForm", target.form},
            {"kStorePart", target.part},
            {"kBatchRank", std::min<int>(batch_rank, kBatchAxes)}});
  return spec;
}

class Launcher {
 public:
  Launcher(Context& context, const Job& job, uint32_t max_threads)
      : problem_(job.problem),
        stages_(job.stages),
        batch_(job.batch),
        context_(context),
        input_(operand_of(problem_, true, batch_)),
        output_(operand_of(problem_, false, batch_)),
        request_(request_of(context_.profile().fft, job, input_, output_)),
        prepared_(PreparedPlan::get(context_, request_, max_threads, job.table_fft)),
        plan_(prepared_->plan) {
    if (request_.keeps_rows) output_.may_halve = false;
  }

  bool is_possible() const {
    if (plan_.passes.empty()) return false;
    return !request_.keeps_rows ||
           (row_bytes() <= kMaxThreadgroupBytes && batch_.size() <= kMostLinesInDispatch);
  }

  std::vector<KernelSpec> specs() const {
    std::vector<KernelSpec> all;
    all.reserve(plan_.passes.size());
    for (size_t index = 0; index < plan_.passes.size(); ++index) all.push_back(spec_for(index));
    return all;
  }

  // Returns the limit of a pipeline that allows fewer threads than its pass uses, if there is one.
  std::optional<uint32_t> build() {
    kernels_ = context_.kernels(specs());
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
    const int64_t lines =
        std::max({context_.profile().fft.chunk_bytes / line_bytes, fewest, int64_t{1}});
    for_each_chunk(batch_, lines, [&](const Chunk& chunk) { run_passes(chunk); });
  }

 private:
  uint32_t row_bytes() const {
    if (!request_.keeps_rows) return 0;
    return round_up(int64_t{plan_.passes.front().shape.lines} * stages_->row_pitch * sizeof(float),
                    16);
  }

  // That of the stages, if they take this pass.
  std::string_view entry_of(size_t index) const {
    if (stages_ == nullptr) return {};
    if (index == 0) return stages_->first_entry;
    return index + 1 == plan_.passes.size() ? stages_->last_entry : "";
  }

  // Passes alternate between two buffers, the second of which is the output if it has room. The
  // last pass of a transform writes its columns where it read them, so it can work in place.
  void run_passes(const Chunk& chunk) const {
    const PassOperand output = bound(output_, chunk.offsets[0]);
    const bool output_has_room = output.form == kComplex && output.points() >= plan_.points() &&
                                 request_.between_across == request_.store_across;
    PassOperand as_buffer = output;
    as_buffer.operand.length = plan_.points();
    std::optional<Array> buffers[2];
    const auto buffer = [&](int which) {
      if (which == 1 && output_has_room) return as_buffer;
      if (!buffers[which]) {
        buffers[which] = context_.empty({chunk.lines(), plan_.points()}, DType::complex64);
      }
      return scratch_operand(*buffers[which], chunk, plan_.points(), request_.between_across);
    };

    PassOperand source = bound(input_, chunk.offsets[1]);
    int holder = 1;
    for (size_t index = 0; index + 1 < plan_.passes.size(); ++index) {
      const Pass& pass = plan_.passes[index];
      holder = pass.output_span == pass.columns ? 0 : 1 - holder;
      const PassOperand target = buffer(holder);
      dispatch(index, chunk, source, target);
      source = target;
    }
    dispatch(plan_.passes.size() - 1, chunk, source, output);
  }

  KernelSpec spec_for(size_t index) const {
    const bool is_first = index == 0;
    const bool is_last = index + 1 == plan_.passes.size();

    // Scratch or the output, whichever a chunk uses. Only a step of 1 is compiled in.
    const bool is_dense =
        !request_.between_across && (request_.store_across || output_.operand.step == 1);
    const PassOperand between{
        .form = kComplex,
        .part = kFloat32,
        .operand = {.step = is_dense ? 1 : 0, .length = static_cast<uint32_t>(plan_.points())}};
    const PassOperand source = is_first ? bound(input_, 0) : between;
    const PassOperand target = is_last ? bound(output_, 0) : between;
    KernelSpec spec = plain_spec(fitted_shape(plan_.passes[index], request_, source, target),
                                 source, target, batch_.shape.size());
    if (!entry_of(index).empty()) {
      spec.shader = stages_->shader;
      spec.entry = entry_of(index);
      if (is_last) spec.set(stages_->store_constants);
    }
    return spec;
  }

  void dispatch(size_t index, const Chunk& chunk, const PassOperand& source,
                const PassOperand& target) const {
    const Pass& pass = plan_.passes[index];
    const bool is_last = index + 1 == plan_.passes.size();
    const bool conjugates_input =
        problem_.inverse && index == 0 && problem_.kind != Kind::from_real;
    const bool conjugates_output = problem_.inverse && is_last && problem_.kind != Kind::to_real;
    const bool is_paired = has(pass.shape.options, kPaired);
    const auto lines = static_cast<uint32_t>(
        chunk.lines() * (is_paired ? paired_lines(pass.columns) : pass.columns));
    const auto groups = static_cast<uint32_t>(ceil_div(lines, pass.shape.lines));
    Arguments arguments{
        .input = source.operand,
        .output = target.operand,
        .first_position = chunk.first,
        .twiddle_phase = phase_of(int64_t{pass.twiddle_span} * pass.length),
        .real_phase = phase_of(2 * request_.points()),
        .lines = lines,
        .batch = {static_cast<uint32_t>(chunk.shape[0]), static_cast<uint32_t>(chunk.shape[1])},
        .length = pass.length,
        .columns = pass.columns,
        .twiddle_span = pass.twiddle_span,
        .output_span = pass.output_span,
        .points = static_cast<uint32_t>(request_.points()),
        .input_sign = conjugates_input ? -1.0F : 1.0F,
        .output_sign = conjugates_output ? -1.0F : 1.0F,
        .scale = is_last ? static_cast<float>(problem_.scale *
                                              real_scale(problem_.kind, problem_.length))
                         : 1.0F,
    };

    const auto& [twiddles, filter, chirp, powers] = prepared_->tables[index];
    std::array<Argument, kMaxArguments> all = {buffer_of(*source.array),
                                               buffer_of(*target.array),
                                               buffer_of(twiddles),
                                               buffer_of(filter),
                                               buffer_of(chirp),
                                               buffer_of(powers),
                                               bytes_of(arguments),
                                               buffer_of(*source.imaginary),
                                               buffer_of(*target.imaginary)};
    size_t count = kPassArguments + 2;
    if (!entry_of(index).empty()) {
      std::ranges::copy(stages_->arguments, all.begin() + kPassArguments);
      count = kPassArguments + stages_->arguments.size();
    }
    const uint32_t shared_bytes = std::max(threadgroup_bytes(pass.shape), row_bytes());
    // A pass may take twice as long as a copy.
    const int64_t most = ceil_div(context_.profile().elements.values_in_dispatch / 2,
                                  int64_t{pass.shape.points} * pass.shape.lines);
    for (int64_t first = 0; first < groups; first += most) {
      const auto piece = static_cast<uint32_t>(std::min(most, groups - first));
      arguments.last_group = first > 0 || index % 2 == 1 ? first + piece - 1 : 0;
      context_.dispatch(*kernels_[index], {{piece}, {pass.shape.threads()}, shared_bytes},
                        std::span(all).first(count));
    }
  }

  const Problem& problem_;
  const Stages* stages_;
  const Loop<2>& batch_;
  Context& context_;
  PassOperand input_;
  PassOperand output_;
  Request request_;
  std::shared_ptr<const PreparedPlan> prepared_;
  const Plan& plan_;
  std::vector<std::shared_ptr<const Kernel>> kernels_;
};

}  // namespace

std::vector<KernelSpec> specs_of(Context& context, const Job& job) {
  return Launcher(context, job, kMaxThreadsPerGroup).specs();
}

bool launch(const Job& job) {
  const int64_t length = job.problem.length;
  if (length > kLongestTransform) {
    fail<DeviceError>("fft", "n is ", length, ", but a GPU transforms at most ", kLongestTransform,
                      " points; use device='cpu'");
  }
  for (uint32_t max_threads = kMaxThreadsPerGroup;;) {
    Launcher launcher(Context::of(job.problem.output.array->device()), job, max_threads);
    if (!launcher.is_possible()) {
      if (job.row_pitch() != 0 || job.row_points != 0) return false;
      fail<DeviceError>("fft", "length ", length, " has no plan on a GPU that allows only ",
                        max_threads, " threads a group");
    }
    const std::optional<uint32_t> limit = launcher.build();
    if (!limit) {
      if (!job.is_step) trace_algorithm(launcher.algorithm());
      launcher.run();
      return true;
    }
    max_threads = *limit;
  }
}

}  // namespace planish::gpu::fft
