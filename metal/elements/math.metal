// output = f(first, second) for the f of planish.math that kOperation names, in float32 whatever
// the operands are stored as. map.h says what a thread takes.
#include <metal_stdlib>

#include "common/logarithm.h"
#include "common/math_operation.h"
#include "common/trigonometry.h"
#include "elements/cast.h"
#include "elements/map.h"

using namespace planish;

PLANISH_INLINE float evaluate(float a, float b) {
  switch (MathOperation(kOperation)) {
    case MathOperation::add: return a + b;
    case MathOperation::subtract: return a - b;
    case MathOperation::multiply: return a * b;
    case MathOperation::divide: return a / b;
    case MathOperation::pow: return elementary::pow(a, b);
    case MathOperation::atan2: return elementary::atan2(a, b);
    case MathOperation::square: return a * a;
    case MathOperation::cube: return a * a * a;
    case MathOperation::root: return elementary::root(a);
    case MathOperation::inverse: return 1 / a;
    case MathOperation::inverse_square: return (1 / a) * (1 / a);
    case MathOperation::inverse_root: return 1 / elementary::root(a);
    case MathOperation::exp: return elementary::exp(a);
    case MathOperation::exp2: return elementary::exp2(a);
    case MathOperation::expm1: return elementary::expm1(a);
    case MathOperation::log: return elementary::log(a);
    case MathOperation::log2: return elementary::log2(a);
    case MathOperation::log1p: return elementary::log1p(a);
    case MathOperation::sin: return elementary::sin(a);
    case MathOperation::cos: return elementary::cos(a);
    case MathOperation::tan: return elementary::tan(a);
    case MathOperation::asin: return elementary::asin(a);
    case MathOperation::acos: return elementary::acos(a);
    case MathOperation::atan: return elementary::atan(a);
    case MathOperation::sinh: return elementary::sinh(a);
    case MathOperation::cosh: return elementary::cosh(a);
    case MathOperation::tanh: return elementary::tanh(a);
    default: return elementary::erf(a);
  }
}

struct Evaluate {
  static bool is_binary() { return takes_two_inputs(MathOperation(kOperation)); }
  PLANISH_INLINE Code apply(Code first, Code second) const {
    const float result =
        evaluate(read_operand(first, kFirstType), read_operand(second, kSecondType));
    return write_result(result, kOutputType);
  }
};

kernel void math_packets(device uchar* output [[buffer(0)]],
                         device const uchar* first [[buffer(1)]],
                         device const uchar* second [[buffer(2)]],
                         constant LoopNest& nest [[buffer(3)]],
                         uint group [[threadgroup_position_in_grid]],
                         uint member [[thread_position_in_threadgroup]]) {
  map_packets(output, first, second, nest, group, member, Evaluate{});
}
