// An argument of the Python function that does what an operation does. Pickles store these.
#pragma once

#include <any>
#include <string>
#include <vector>

#include "planish/array.h"

namespace planish {

struct Keyword {
  // Stands for one of the operation's inputs.
  struct Operand {
    int index;
  };
  struct Value;
  using Tuple = std::vector<Value>;

  // Holds nothing, for None, or the type that its constructor takes, with text as std::string.
  struct Value {
    Value() = default;
    Value(bool flag);
    Value(int64_t integer);
    Value(double number);
    Value(std::string_view text);
    Value(const char* text) : Value(std::string_view(text)) {}
    Value(const Dims& dims);
    Value(DType dtype);
    Value(const Array& array);
    Value(Operand operand);
    Value(const Tuple& tuple);
    template <class T>
    Value(const std::optional<T>& value) : Value(value ? Value(*value) : Value()) {}

    std::any held;
  };

  std::string_view name;
  Value value;
};

}  // namespace planish
