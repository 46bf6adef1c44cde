// What a call costs from C++ before it touches data, in nanoseconds.
#include <cstdio>

#include "core/coalesce.h"
#include "core/operands.h"
#include "core/views.h"
#include "timing.h"

using namespace planish;

namespace {

template <class Work>
void report(const char* name, const Work& work) {
  std::printf("| %s | %.1f |\n", name, 1000 * microseconds_each(work));
}

}  // namespace

int main() {
  set_num_threads(1);
  const Array x = noise({2, 3, 4, 5});
  const Array y = noise({2, 3, 5, 4}).transpose({0, 1, 3, 2});
  const Array out = noise({2, 3, 4, 5});
  const Array one = noise({1});
  const Array other = noise({1});
  const Array large = noise({1 << 20});

  std::printf("| call | ns |\n|---|---|\n");
  report("reshape", [&] { return x.reshape({6, 20}); });
  report("transpose", [&] { return x.transpose({3, 1, 0, 2}); });
  report("slice", [&] { return x.slice(2, 1, 4, 2); });
  report("window", [&] { return x.window(3, 2); });
  report("broadcast_to", [&] { return x.broadcast_to({7, 2, 3, 4, 5}); });
  report("check and coalesce three rank-4 operands", [&] {
    check_out("add", out, broadcast_shapes(x.shape(), y.shape()).value(), DType::float32);
    return std::pair(std::max(overlap_of(x, out), overlap_of(y, out)),
                     coalesce<3>(out.shape(), {&out.strides(), &x.strides(), &y.strides()}));
  });
  report("add of one element, with its result", [&] { return math::add(one, other); });
  report("cast of one element, with its result", [&] { return cast(one, DType::float16); });
  report("cast of 2^20 elements to float16", [&] { return cast(large, DType::float16); });
}
