#pragma once

#include "bindings/boundary.h"

namespace planish::bindings {

// A stream of the C++ API at one point of its signal. It never changes: each call returns its
// result and the state after it, and planish._stream decides when that takes this one's place.
template <class Stream>
class StreamState {
 public:
  StreamState(std::string_view name, Stream stream, nb::handle device)
      : name_(name), stream_(std::move(stream)), device_(nb::borrow(device)) {
    to_device(name, device);
  }

  nb::tuple call(nb::handle chunk, nb::handle out) const {
    const Input data({name_, "chunk"}, chunk);
    StreamState next = *this;
    next.gives_array_ = data.gives_array();
    const nb::object result = run(name_, data, out, device_, [&](const Placement& placement) {
      return next.stream_(data.array(), placement);
    });
    return nb::make_tuple(result, std::move(next));
  }

  // The tail is of the kind that the last chunk was.
  template <class... Options>
  nb::tuple flush(const Options&... options) const {
    Placement placement{.device = to_device(name_, device_)};
    if (!gives_array_) placement.result_device = Device::cpu;
    StreamState next = *this;
    Array tail = without_gil([&] { return next.stream_.flush(options..., placement); });
    return nb::make_tuple(gives_array_ ? nb::cast(std::move(tail)) : to_numpy(tail),
                          std::move(next));
  }

  static nb::class_<StreamState> bind(nb::module_& module, const char* name) {
    return nb::class_<StreamState>(module, name)
        .def("call", &StreamState::call, nb::arg().none(), nb::arg().none());
  }

 private:
  std::string_view name_;
  Stream stream_;
  nb::object device_;
  bool gives_array_ = false;
};

}  // namespace planish::bindings
