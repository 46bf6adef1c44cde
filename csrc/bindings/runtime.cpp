// Devices, threads, caches and traces.
#include "planish/runtime.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <pthread.h>

#include <climits>

#include "bindings/boundary.h"
#include "bindings/module.h"
#include "core/fingerprint.h"

// By this symbol threadpoolctl tells our library from others that are named _core.
extern "C" PLANISH_API int planish_get_num_threads() { return planish::get_num_threads(); }

namespace planish::bindings {
namespace {

using Strings = std::vector<std::string>;

unsigned long main_thread = 0;

// Lets Ctrl-C stop a long call. Python handles signals only on its main thread, and has gone by the
// time that an exit handler waits for a GPU.
void raise_pending_signal() {
  if (PyThread_get_thread_ident() != main_thread || Py_IsInitialized() == 0) return;
  const nb::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void watch_for_signals() {
  const nb::object thread = nb::module_::import_("threading").attr("main_thread")();
  main_thread = nb::cast<unsigned long>(thread.attr("ident"));
  pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });
  set_interrupt_check(raise_pending_signal);
}

void issue_warning(const std::string& message) {
  const nb::gil_scoped_acquire acquire;
  if (PyErr_WarnEx(PyExc_RuntimeWarning, message.c_str(), 2) < 0) throw nb::python_error();
}

Strings import_path() {
  Strings folders;
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    std::string folder;
    if (nb::try_cast(entry, folder)) folders.push_back(std::move(folder));
  }
  return folders;
}

Strings device_names() {
  Strings names;
  for (const Device device : without_gil(devices)) names.emplace_back(name_of(device));
  return names;
}

void choose_default_device(nb::handle name) {
  const std::optional<Device> device = to_device("set_default_device", name);
  without_gil([&] { set_default_device(device); });
}

void limit_threads(nb::handle count) {
  const int64_t wide = to_integer({"set_num_threads", "n"}, count);
  set_num_threads(static_cast<int>(std::clamp<int64_t>(wide, INT_MIN, INT_MAX)));
}

uint64_t fingerprint_of(nb::handle value) {
  const Input input({"fingerprint", "x"}, value);
  const Array& x = input.array();
  if (!x.layout().is_dense()) fail<ValueError>("fingerprint", "x must be dense");
  const std::span bytes(x.data(), x.size() * bits_of(x.dtype()) / 8);
  return without_gil([&] { return fingerprint(bytes); });
}

// Both give the fields of a named tuple of planish._runtime.
nb::dict caches_by_name() {
  nb::dict caches;
  for (const CacheInfo& cache : cache_info()) {
    nb::dict fields;
    fields["entries"] = cache.entries;
    fields["bytes"] = cache.bytes;
    fields["capacity"] = cache.capacity;
    caches[cache.name.c_str()] = fields;
  }
  return caches;
}

nb::list calls_of(const Trace& trace) {
  nb::list calls;
  for (const TracedCall& call : trace.calls()) {
    nb::dict fields;
    fields["operation"] = call.operation;
    fields["device"] = name_of(call.device);
    fields["algorithm"] = call.algorithm;
    fields["dispatches"] = call.dispatches;
    calls.append(fields);
  }
  return calls;
}

}  // namespace

void bind_runtime(nb::module_& module) {
  set_package_folders(import_path());
  set_warning_handler(issue_warning);
  watch_for_signals();
  module.def("version", version);
  module.def("instruction_set", instruction_set);
  module.def("devices", device_names);
  define(module, "set_default_device", choose_default_device);
  module.def("synchronize", synchronize, nb::call_guard<ReleasedGil>());
  define(module, "set_num_threads", limit_threads);
  module.def("get_num_threads", get_num_threads);
  module.def("fingerprint", fingerprint_of);
  module.def("cache_info", caches_by_name);
  module.def("clear_cache", clear_cache, nb::call_guard<ReleasedGil>());
  nb::class_<Trace>(module, "Trace").def(nb::init<>()).def("calls", calls_of);
}

}  // namespace planish::bindings
