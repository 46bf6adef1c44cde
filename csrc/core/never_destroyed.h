#pragma once

namespace planish {

// A static that other threads, and the destructors of other statics, may use while the process
// exits. Apple's libc++ really destroys a std::mutex, and a later lock of it aborts.
template <class T>
union NeverDestroyed {
  constexpr NeverDestroyed() : value() {}
  ~NeverDestroyed() {}  // NOLINT(modernize-use-equals-default): that would be deleted

  T value;
};

}  // namespace planish
