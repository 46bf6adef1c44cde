#include "cpu/conv/conv.h"

#include "core/trace.h"
#include "cpu/conv/plan.h"

namespace planish::cpu::conv {
namespace {

template <class T>
void run_as(const Job& job) {
  const Registers& registers = kernels<Kernels<T>>().registers;
  if (const std::optional<Plan> plan = choose_whole_plan(job, registers)) {
    trace_algorithm(plan->name());
    return run_overlap_add<T>(job, *plan);
  }
  for (int part = 0; part < std::ssize(job.filter.parts); ++part) {
    const Pass pass = job.pass(part);
    if (pass.frames == 0) continue;
    const Plan plan = choose_plan(job, pass, registers);
    trace_algorithm(plan.name());
    switch (plan.method) {
      case Method::sliding: run_sliding<T>(job, pass, plan); break;
      case Method::depthwise: run_depthwise<T>(job, pass, plan); break;
      case Method::across_items: run_across_items<T>(job, pass, plan); break;
      case Method::overlap_save: run_overlap_save<T>(job, pass, plan); break;
      case Method::dots: run_dots<T>(job, pass, plan); break;
      default: run_panels<T>(job, pass, plan);
    }
  }
}

}  // namespace

void run(const Job& job) {
  job.y.array->dtype() == DType::float64 ? run_as<double>(job) : run_as<float>(job);
}

}  // namespace planish::cpu::conv
