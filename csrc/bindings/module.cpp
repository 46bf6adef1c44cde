#define PLANISH_IMPORTS_NUMPY
#include "bindings/module.h"

#include "bindings/dtypes.h"
#include "planish/error.h"

namespace planish::bindings {
namespace {

void set_python_error(const char* module, const char* type, const Error& error) {
  PyErr_SetString(nb::module_::import_(module).attr(type).ptr(), error.what());
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const AxisError& error) {
    set_python_error("numpy.exceptions", "AxisError", error);
  } catch (const ValueError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const TypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const IndexError& error) {
    PyErr_SetString(PyExc_IndexError, error.what());
  } catch (const MemoryError& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  } catch (const DeviceError& error) {
    set_python_error("planish", "DeviceError", error);
  } catch (const KernelError& error) {
    set_python_error("planish", "KernelError", error);
  }
}

}  // namespace
}  // namespace planish::bindings

NB_MODULE(_core, module) {
  using namespace planish::bindings;
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  // What a daemon thread still holds at exit is no leak. NB_DOMAIN keeps this setting to us.
  nb::set_leak_warnings(false);
  load_numpy_dtypes();
  nb::register_exception_translator(translate);

  bind_array(module);
  bind_conv(module);
  bind_conversion(module);
  bind_math(module);
  bind_norms(module);
  bind_compile(module);

  bind_cuda_stream(module);
  bind_fft(module);
  bind_metal_kernel(module);
  bind_signal(module);
  bind_runtime(module);
  bind_tuning(module);
}
