// Each family of operations adds its functions to planish._core. They take positional arguments;
// the Python package gives them their public signatures and documentation.
#pragma once

#include <nanobind/nanobind.h>

namespace planish::bindings {

void bind_array(nanobind::module_& module);
void bind_conv(nanobind::module_& module);
void bind_conversion(nanobind::module_& module);
void bind_math(nanobind::module_& module);
void bind_norms(nanobind::module_& module);
void bind_compile(nanobind::module_& module);

void bind_cuda_stream(nanobind::module_& module);
void bind_fft(nanobind::module_& module);
void bind_metal_kernel(nanobind::module_& module);
void bind_signal(nanobind::module_& module);
void bind_runtime(nanobind::module_& module);
void bind_tuning(nanobind::module_& module);

// Defines a function whose parameters are all nanobind::handle, and lets each be None.
template <class Result, class... Handles>
void define(nanobind::module_& module, const char* name, Result (*function)(Handles...)) {
  module.def(name, function, (static_cast<void>(sizeof(Handles)), nanobind::arg().none())...);
}

}  // namespace planish::bindings
