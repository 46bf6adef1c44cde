// Room for a kernel's buffers so far apart that no stray 32-bit index reaches from one to another.
// All of it can be read, and is zeros outside them, so a kernel can go on after such a read.
#pragma once

#include <cstddef>
#include <cstdint>

namespace planish::sim {

class AddressSpace {
 public:
  static constexpr size_t kSlots = 96;

  // This much on either side of what is placed can be written too.
  static constexpr size_t kMarginBytes = 64 << 10;

  // Each worker has its own threadgroup variables and tables, side by side in one slot.
  static constexpr size_t kMostWorkers = 64;
  static constexpr size_t kMostWorkerBytes = 256 << 10;

  // Reserves addresses, but no memory. Throws MemoryError.
  AddressSpace(size_t longest_buffer, size_t workers);
  ~AddressSpace();
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;

  // Memory in the middle of a slot. Throws MemoryError.
  std::byte* place(size_t slot, size_t bytes, size_t worker = 0) const;

  // kSlots or more if the address is outside.
  size_t slot_of(const void* address) const {
    return (reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(base_)) >> shift_;
  }

 private:
  std::byte* base_ = nullptr;
  int shift_;
};

}  // namespace planish::sim
