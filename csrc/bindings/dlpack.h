// DLPack, both ways and without a copy, for host and CUDA memory.
#pragma once

#include "bindings/arguments.h"

namespace planish::bindings {

// A view of a tensor on the host or on a CUDA GPU; one on any other device is asked to come to the
// host. std::nullopt if `value` has no __dlpack__, or does not come.
std::optional<Array> import_dlpack(const Name& name, nb::handle value);

// The same for `out`, which is refused unless the view is of its own memory.
std::optional<Array> import_dlpack_to_write(const Name& name, nb::handle value);

// Tells torch's autograd, which may have saved the old values, that a tensor was written.
void note_write(nb::handle tensor);

// Array.__dlpack__ and Array.__dlpack_device__.
nb::object export_dlpack(const Array& array, nb::handle stream, nb::handle max_version,
                         nb::handle dl_device, nb::handle copy);
nb::tuple dlpack_device_of(const Array& array);

}  // namespace planish::bindings
