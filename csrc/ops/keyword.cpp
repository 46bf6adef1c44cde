#include "ops/keyword.h"

namespace planish {

Keyword::Value::Value(bool flag) : held(flag) {}
Keyword::Value::Value(int64_t integer) : held(integer) {}
Keyword::Value::Value(double number) : held(number) {}
Keyword::Value::Value(std::string_view text) : held(std::string(text)) {}
Keyword::Value::Value(const Dims& dims) : held(dims) {}
Keyword::Value::Value(DType dtype) : held(dtype) {}
Keyword::Value::Value(const Array& array) : held(array) {}
Keyword::Value::Value(Operand operand) : held(operand) {}
Keyword::Value::Value(const Tuple& tuple) : held(tuple) {}

}  // namespace planish
