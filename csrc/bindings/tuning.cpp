// The CPU's profile, for `planish tune` and for tests.
#include "planish/tuning.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings/module.h"

namespace planish::bindings {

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
