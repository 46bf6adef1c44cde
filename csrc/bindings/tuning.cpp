// Profiles, for `planish tune` and for tests.
#include "planish/tuning.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings/arguments.h"
#include "bindings/gil.h"
#include "bindings/module.h"
#include "ops/gpu_tuning.h"

namespace planish::bindings {
namespace {

// Takes the device by its name.
template <class Result, class... Others>
auto on_gpu(Result (*function)(Device, Others...)) {
  return [function](nb::handle name, Others... others) {
    const Device device = to_device("tune", name).value_or(Device::cpu);
    const ReleasedGil released;
    return function(device, others...);
  };
}

}  // namespace

void bind_tuning(nanobind::module_& module) {
  module.def("cpu_profile", cpu_profile);
  module.def("known_cpu_profile", known_cpu_profile);
  module.def("set_cpu_profile", set_cpu_profile);
  module.def("store_cpu_profile", store_cpu_profile);
  module.def("force_conv_plan", force_conv_plan);
  module.def("set_sgemm", [](uintptr_t address) {
    set_sgemm(reinterpret_cast<void*>(address));  // NOLINT(performance-no-int-to-ptr)
  });
  module.def("conv_plan_steps", conv_plan_steps);
  module.def("gpu_profile", on_gpu(gpu_profile));
  module.def("untuned_gpu_profile", on_gpu(untuned_gpu_profile));
  module.def("set_gpu_profile", on_gpu(set_gpu_profile));
  module.def("store_gpu_profile", on_gpu(store_gpu_profile));
  module.def("gpu_conv_plan", on_gpu(gpu_conv_plan));
  nanobind::class_<ConvSizes>(module, "ConvSizes")
      .def(nanobind::init<>())
      .def_rw("inputs", &ConvSizes::inputs)
      .def_rw("outputs", &ConvSizes::outputs)
      .def_rw("taps", &ConvSizes::taps)
      .def_rw("input_frames", &ConvSizes::input_frames)
      .def_rw("output_frames", &ConvSizes::output_frames)
      .def_rw("batch", &ConvSizes::batch)
      .def_rw("groups", &ConvSizes::groups)
      .def_rw("stride", &ConvSizes::stride)
      .def_rw("dilation", &ConvSizes::dilation)
      .def_rw("transposed", &ConvSizes::transposed)
      .def_rw("channels_last", &ConvSizes::channels_last)
      .def_rw("prepared", &ConvSizes::prepared);
}

}  // namespace planish::bindings
