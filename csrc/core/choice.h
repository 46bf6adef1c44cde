#pragma once

#include <algorithm>
#include <string_view>

namespace planish {

// A row of the table that names an enumeration's values.
template <class Value>
struct Choice {
  std::string_view name;
  Value value;
};

template <class Value, size_t Count>
std::string_view name_in(const Choice<Value> (&choices)[Count], Value value) {
  return std::ranges::find(choices, value, &Choice<Value>::value)->name;
}

}  // namespace planish
