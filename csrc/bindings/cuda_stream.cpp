// Calls on a framework's CUDA stream, with its memory. DLPack would order each operand with our own
// stream, which a CUDA graph cannot capture, and would cost more than a small call.
#include "ops/cuda_stream.h"

#include <map>

#include "bindings/boundary.h"
#include "bindings/module.h"
#include "planish/cuda.h"

namespace planish::bindings {
namespace {

// The caller keeps the memory alive.
Array view_on_cuda(uintptr_t address, bool is_complex, nb::handle shape, nb::handle strides) {
  return cuda::wrap(
      reinterpret_cast<void*>(address), is_complex ? DType::complex64 : DType::float32,
      to_dims({"view_on_cuda", "shape"}, shape), to_dims({"view_on_cuda", "strides"}, strides),
      nullptr, cuda::Release::in_order);
}

// allocate(bytes) gives an object with a data_ptr(), and call() an Array. Returns the object that
// holds the Array, whether that is complex, and its shape, strides and offset.
nb::tuple call_on_stream(uintptr_t stream, nb::handle allocate, nb::handle call) {
  std::map<uintptr_t, nb::handle> blocks;  // the latest at each address
  const auto scope = cuda::work_on_stream(reinterpret_cast<void*>(stream), [&](size_t bytes) {
    const nb::gil_scoped_acquire acquire;
    const nb::object block = allocate(bytes);
    const auto address = nb::cast<uintptr_t>(block.attr("data_ptr")());
    blocks[address] = block;
    return std::shared_ptr<void>(keep_alive(block), reinterpret_cast<void*>(address));
  });
  const auto result = nb::cast<Array>(call());
  return nb::make_tuple(blocks.at(result.storage().cuda_address),
                        result.dtype() == DType::complex64, to_tuple(result.shape()),
                        to_tuple(result.strides()), result.offset());
}

}  // namespace

void bind_cuda_stream(nb::module_& module) {
  module.def("view_on_cuda", view_on_cuda);
  module.def("call_on_stream", call_on_stream);
}

}  // namespace planish::bindings
