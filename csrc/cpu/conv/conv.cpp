#include "cpu/conv/conv.h"

#include "common/activations.h"
#include "core/trace.h"
#include "cpu/conv/plan.h"

namespace planish::cpu::conv {
namespace {

// A plain sum that comes first among the later steps is a residual, which tiles add for free.
Job with_residual_found(Job job) {
  if (job.residual || job.after.empty()) return job;
  const auto& [combine, activation, operand] = job.after.front();
  if (operand && combine == Combine::add && activation->code == kNoActivation &&
      operand->frame_stride != 0 && operand->frames == job.y.frames) {
    job.residual = operand;
    job.after = job.after.subspan(1);
  }
  return job;
}

template <class T>
void run_as(const Job& job, int64_t other_weight_bytes) {
  const CpuProfile& machine = profile();
  const std::shared_ptr<const Plans> plans = plans_for(job, other_weight_bytes, machine);
  if (plans->whole) {
    trace_algorithm(plans->whole->algorithm());
    return run_overlap_add<T>(job, *plans->whole);
  }
  for (int part = 0; part < std::ssize(plans->parts); ++part) {
    const Pass pass = job.pass(part);
    if (pass.frames == 0) continue;
    const Plan& plan = plans->parts[part];
    const Work work{job, pass, plan, plans->problem, machine};
    trace_algorithm(plan.algorithm());
    if (plan.multiplier == Multiplier::matrix_unit) trace_algorithm("matrix_unit");
    if (plan.multiplier == Multiplier::amx) trace_algorithm("amx");
    switch (plan.method) {
      case Method::sliding: run_sliding<T>(work); break;
      case Method::depthwise: run_depthwise<T>(work); break;
      case Method::across_items: run_across_items<T>(work); break;
      case Method::overlap_save: run_overlap_save<T>(job, pass, plan); break;
      case Method::dots: run_dots<T>(job, pass, plan); break;
      default: run_panels<T>(work);
    }
  }
}

}  // namespace

void run(const Job& job, int64_t other_weight_bytes) {
  const auto run_it = job.y.array->dtype() == DType::float64 ? run_as<double> : run_as<float>;
  run_it(with_residual_found(job), other_weight_bytes);
}

}  // namespace planish::cpu::conv
