// The few calls that we make into NVIDIA's driver, as cuda.h declares them. They are looked up at
// run time, so that building needs no CUDA toolkit.
#pragma once

#include <cstddef>

#include "drivers/host/library.h"

namespace planish::cuda {

using Status = int;
using Context = struct OpaqueContext*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using Address = unsigned long long;

inline constexpr Status kSuccess = 0;
inline constexpr Status kOutOfMemory = 2;
inline constexpr Status kNotReady = 600;

inline constexpr int kDeviceCores = 16;
inline constexpr int kDeviceRegistersInCore = 82;
inline constexpr int kDeviceCapabilityMajor = 75;
inline constexpr int kDeviceCapabilityMinor = 76;
inline constexpr int kFunctionMaxThreads = 0;
inline constexpr int kFunctionSharedBytes = 1;
inline constexpr unsigned kEventWithoutTiming = 2;
inline constexpr int kRelaxedCapture = 2;

struct Api {
  host::Library library{"libcuda.so.1"};

  Status (*init)(unsigned flags) = library["cuInit"];
  Status (*driver_version)(int*) = library["cuDriverGetVersion"];
  Status (*error_string)(Status, const char**) = library["cuGetErrorString"];
  Status (*get_device)(int* device, int ordinal) = library["cuDeviceGet"];
  Status (*device_name)(char*, int length, int device) = library["cuDeviceGetName"];
  Status (*device_attribute)(int*, int attribute, int device) = library["cuDeviceGetAttribute"];
  Status (*retain_primary_context)(Context*, int device) = library["cuDevicePrimaryCtxRetain"];
  Status (*push_context)(Context) = library["cuCtxPushCurrent_v2"];
  Status (*pop_context)(Context*) = library["cuCtxPopCurrent_v2"];
  Status (*allocate)(Address*, size_t) = library["cuMemAlloc_v2"];
  Status (*free)(Address) = library["cuMemFree_v2"];
  Status (*copy_to_device)(Address, const void*, size_t) = library["cuMemcpyHtoD_v2"];
  Status (*copy_to_host)(void*, Address, size_t) = library["cuMemcpyDtoH_v2"];
  Status (*allocate_pinned)(void**, size_t) = library["cuMemAllocHost_v2"];
  Status (*queue_copy_to_device)(Address, const void*, size_t,
                                 StreamHandle) = library["cuMemcpyHtoDAsync_v2"];
  Status (*queue_copy_to_host)(void*, Address, size_t,
                               StreamHandle) = library["cuMemcpyDtoHAsync_v2"];
  Status (*create_event)(EventHandle*, unsigned flags) = library["cuEventCreate"];
  Status (*destroy_event)(EventHandle) = library["cuEventDestroy_v2"];
  Status (*record_event)(EventHandle, StreamHandle) = library["cuEventRecord"];
  Status (*query_event)(EventHandle) = library["cuEventQuery"];
  Status (*hold_stream)(StreamHandle, EventHandle, unsigned flags) = library["cuStreamWaitEvent"];
  Status (*capture_status)(StreamHandle, int*) = library["cuStreamIsCapturing"];
  Status (*exchange_capture_mode)(int*) = library["cuThreadExchangeStreamCaptureMode"];
  // These two stand for every stream at once. Null in a driver from before CUDA 12.5.
  Status (*record_in_context)(Context, EventHandle) = library.find("cuCtxRecordEvent");
  Status (*hold_context)(Context, EventHandle) = library.find("cuCtxWaitEvent");
  Status (*load_module)(Module*, const void* image) = library["cuModuleLoadData"];
  Status (*unload_module)(Module) = library["cuModuleUnload"];
  Status (*get_function)(Function*, Module, const char*) = library["cuModuleGetFunction"];
  Status (*function_attribute)(int*, int attribute, Function) = library["cuFuncGetAttribute"];
  Status (*synchronize)(StreamHandle) = library["cuStreamSynchronize"];
  Status (*synchronize_context)() = library["cuCtxSynchronize"];
  Status (*launch)(Function, unsigned groups_x, unsigned groups_y, unsigned groups_z,
                   unsigned threads_x, unsigned threads_y, unsigned threads_z,
                   unsigned shared_bytes, StreamHandle, void** parameters,
                   void** extra) = library["cuLaunchKernel"];
};

}  // namespace planish::cuda
