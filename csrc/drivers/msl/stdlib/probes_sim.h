// What drivers/msl/instrument.cpp makes a shader call, so that sim can follow its threads. Each
// may stand in a constexpr function, and does nothing while the compiler evaluates one.
#pragma once

#include "drivers/msl/stdlib/vectors.h"

#define MSL_AT_RUN_TIME if (!__builtin_is_constant_evaluated())

namespace msl {

namespace abi = planish::shader_abi;

// There is no runtime while the module's constants are being computed.
MSL_PROBE inline void move_position(abi::Move move, long amount) {
  if (runtime.move_position != nullptr) runtime.move_position(move, amount);
}
MSL_PROBE inline void poll() {
  if (runtime.poll != nullptr) runtime.poll();
}

MSL_PROBE inline abi::Trail* trail() {
  static abi::Trail of_no_thread;
  return runtime.trail != nullptr ? runtime.trail() : &of_no_thread;
}

// Lives as long as a branch, a loop, one turn of it, or a function that has any. See
// sim/position.h.
struct Scope {
  MSL_INLINE constexpr Scope() { MSL_AT_RUN_TIME move_position(abi::Move::enter, 0); }
  MSL_INLINE constexpr ~Scope() { MSL_AT_RUN_TIME move_position(abi::Move::leave, 0); }
  MSL_INLINE constexpr void take(int arm) const {
    MSL_AT_RUN_TIME move_position(abi::Move::take_arm, arm);
  }
};

// `a && f()` becomes `a && Fork() && f()`, with f() under an Operand. Every lane passes the Fork,
// which moves it beyond the operand, and those that evaluate the operand step back into it.
struct Fork {};
template <class T>
MSL_INLINE constexpr T operator&&(T condition, Fork) {
  MSL_AT_RUN_TIME move_position(abi::Move::step, 2);
  return condition;
}
template <class T>
MSL_INLINE constexpr T operator||(T condition, Fork fork) {
  return condition && fork;
}

struct Operand {
  MSL_INLINE constexpr explicit Operand(int arm) {
    MSL_AT_RUN_TIME {
      move_position(abi::Move::step, -1);
      move_position(abi::Move::enter, 0);
      move_position(abi::Move::take_arm, arm);
    }
  }
  MSL_INLINE constexpr ~Operand() { MSL_AT_RUN_TIME move_position(abi::Move::leave, 0); }
};

// Lets an interrupt stop an endless loop.
MSL_INLINE constexpr void count_turn(uint& turns) {
  constexpr uint kTurnsBetweenPolls = 1024;
  MSL_AT_RUN_TIME if (++turns % kTurnsBetweenPolls == 0) poll();
}

#ifdef MSL_CHECKED

// One call of a function, which knows the statement that it has reached.
class Frame {
 public:
  MSL_INLINE constexpr Frame() { MSL_AT_RUN_TIME push(); }
  MSL_INLINE constexpr ~Frame() { MSL_AT_RUN_TIME pop(); }
  MSL_INLINE constexpr void reach(uint site) { MSL_AT_RUN_TIME set_site(site); }

  MSL_PROBE void note(const void* base, const void* element, uint bytes, uint site) {
    frame_.subscripts[frame_.subscript_count++ % abi::kSubscriptsKept] = {base, element, bytes,
                                                                          site};
  }

 private:
  MSL_PROBE void push() {
    trail_ = trail();
    frame_.caller = trail_->frame;
    frame_.site = frame_.subscript_count = 0;
    trail_->frame = &frame_;
  }
  MSL_PROBE void pop() {
    asm volatile("" : : : "memory");
    trail_->frame = frame_.caller;
  }
  // The compiler may move no load or store from one statement to another.
  MSL_PROBE void set_site(uint site) {
    asm volatile("" : : : "memory");
    frame_.site = site;
    frame_.subscript_count = 0;
  }

  abi::Frame frame_;
  abi::Trail* trail_;
};

// Makes the compiler compute a variable that was declared as a T. Reading through a reference
// would be an access that the shader does not make.
template <class T, class Value>
MSL_INLINE constexpr void keep(const Value& value) {
  if constexpr (Short<metal::remove_cv_t<T>>) {
    keep<ushort>(value.bits);
  } else if constexpr (Scalar<metal::remove_cv_t<T>>) {
    MSL_AT_RUN_TIME asm volatile("" : : "r"(value));
  } else if constexpr (width<metal::remove_cv_t<T>> > 1) {
    keep<decltype(value.x)>(at<width<Value> - 1>(value));
  }
}

// The size of an array that a subscript must stay in, or 0 if its type does not say.
template <class T>
constexpr size_t extent = 0;
template <class T, size_t N>
constexpr size_t extent<T[N]> = sizeof(T[N]);
template <class T, size_t N>
constexpr size_t extent<metal::array<T, N>> = sizeof(T[N]);

template <class T>
constexpr int rank = 0;
template <class T, size_t N>
constexpr int rank<T[N]> = 1 + rank<T>;

template <class T>
constexpr bool is_pointer = false;
template <class T>
constexpr bool is_pointer<T*> = true;

MSL_PROBE inline bool leaves_array(const void* start, ulong bytes, ulong element_bytes, uint site,
                                   long offset, bool writes) {
  const abi::Array array{start, bytes, element_bytes, site};
  return runtime.leaves_array == nullptr || runtime.leaves_array(&array, offset, writes);
}

// One run of subscripts in the source, as in `a[i][j]`.
struct Subscripts {
  Frame& frame;
  uint site;
  bool writes;

  // An index outside an array is a fault, and reaches the first element instead.
  template <class Base, class Index, class... Rest>
  MSL_INLINE constexpr decltype(auto) of(Base&& base, Index index, Rest... rest) const {
    using Type = Plain<Base>;
    if constexpr (extent<Type> != 0 || is_pointer<Type>) {
      return within<extent<Type>>(&base[0], base[index], rest...);
    } else if constexpr (width<Type> > 1) {
      return base[checked(index, width<Type>, sizeof base[0])];
    } else if constexpr (sizeof...(Rest) == 0) {
      return base[index];
    } else if constexpr (width<decltype(base[index])> > 1) {
      return Plain<decltype(of(base[index], rest...))>(of(base[index], rest...));  // a temporary's
    } else {
      return of(base[index], rest...);
    }
  }

  // The same for a name that was declared as a `Declared`. If that is an array, then only the index
  // need be checked, and the compiler can keep the array out of the checker's sight, which is
  // quick.
  template <class Declared, class Base, class... Index>
  MSL_INLINE constexpr decltype(auto) of_named(Base&& base, Index... index) const {
    if constexpr (rank<Declared> == 1 && sizeof...(Index) == 1) {
      return base[checked(index..., sizeof base / sizeof base[0], sizeof base[0])];
    } else if constexpr (rank<Declared> == 2 && sizeof...(Index) == 2) {
      constexpr long columns = sizeof base[0] / sizeof base[0][0];
      const ulong flat =
          checked(flattened(columns, index...), sizeof base / sizeof base[0][0], sizeof base[0][0]);
      return base[flat / columns][flat % columns];
    } else {
      return of(base, index...);
    }
  }

  MSL_INLINE static constexpr long flattened(long columns, long row, long column) {
    return row * columns + column;
  }

  MSL_INLINE constexpr long checked(long index, ulong count, long bytes) const {
    if (ulong(index) < count) return index;
    leaves_array(nullptr, count * bytes, bytes, site, index * bytes, writes);
    return 0;
  }

  // Only an array as a whole has bounds, since kernels run from one row into the next on purpose.
  template <size_t Bytes, class T, size_t N, class Index, class... Rest>
  MSL_INLINE constexpr decltype(auto) within(const volatile void* first, T (&row)[N], Index index,
                                             Rest... rest) const {
    return within<Bytes>(first, row[index], rest...);
  }

  template <size_t Bytes, class T, class... Rest>
  MSL_INLINE constexpr decltype(auto) within(const volatile void* first, T& element,
                                             Rest... rest) const {
    T* found = &element;
    MSL_AT_RUN_TIME {
      const ulong offset = ulong(found) - ulong(first);
      if (Bytes != 0 && offset >= Bytes &&
          leaves_array((const void*)first, Bytes, sizeof(T), site, offset, writes)) {
        found = (T*)first;
      }
      frame.note((const void*)first, (const void*)found, sizeof(T), site);
    }
    if constexpr (sizeof...(Rest) == 0)
      return *found;
    else
      return of(*found, rest...);
  }
};

MSL_PROBE inline const void* watched_copy(const void* start, ulong bytes, ulong element_bytes,
                                          uint site) {
  const abi::Array table{start, bytes, element_bytes, site};
  return runtime.table != nullptr ? runtime.table(&table) : start;
}

// A constant table, where the checker sees each read: the compilers report none from their own.
// Anything else that has a table's name passes through.
template <class T>
MSL_INLINE constexpr T&& table(T&& values, uint site) {
  if constexpr (extent<Plain<T>> != 0 && same<T, const Plain<T>&>) {
    MSL_AT_RUN_TIME {
      return *(const Plain<T>*)watched_copy(&values, sizeof values, element_bytes<Plain<T>>, site);
    }
  }
  return static_cast<T&&>(values);
}

// A thread's own array, between two margins that nothing may touch.
template <class T, bool HasInitializer>
class Guarded {
 public:
  MSL_INLINE Guarded(T& declared, uint site) {
    const bool has_value = HasInitializer || !__is_trivially_constructible(T);
    open(has_value ? (const void*)&declared : nullptr, site);
  }
  MSL_PROBE ~Guarded() { trail_->guarded = guarded_.earlier; }
  MSL_INLINE T& array() { return *(T*)(bytes_ + abi::kMarginBytes); }

 private:
  MSL_PROBE void open(const void* value, uint site) {
    char* start = bytes_ + abi::kMarginBytes;
    if (value != nullptr) __builtin_memcpy(start, value, sizeof(T));
    trail_ = trail();
    guarded_ = {{start, sizeof(T), element_bytes<T>, site}, trail_->guarded};
    trail_->guarded = &guarded_;
  }

  alignas(16) alignas(T) char bytes_[sizeof(T) + 2 * abi::kMarginBytes];
  abi::Guarded guarded_;
  abi::Trail* trail_;
};

#endif

template <class T>
MSL_INLINE auto printable(T value) {
  if constexpr (Real<T>)
    return double(float(value));
  else
    return value;
}

}  // namespace msl

// Metal has none. It is here for debugging.
template <class... Values>
MSL_PROBE void printf(const char* format, Values... values) {
  msl::runtime.print(format, msl::printable(values)...);
}
