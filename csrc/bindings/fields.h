// A function's arguments, which cross from Python by name, as one dict.
#pragma once

#include <algorithm>

#include "bindings/boundary.h"

namespace planish::bindings {

template <size_t Length>
struct FieldName {
  consteval FieldName(const char (&name)[Length]) { std::copy_n(name, Length, text); }

  char text[Length]{};
};

class Fields {
 public:
  Fields(std::string_view function, nb::handle dict) : function_(function), dict_(dict) {}

  std::string_view function() const { return function_; }

  template <FieldName Key>
  nb::handle get() const {
    static PyObject* const key = PyUnicode_InternFromString(Key.text);
    const nb::handle value = PyDict_GetItem(dict_.ptr(), key);
    if (!value.is_valid()) fail<TypeError>(function_, Key.text, " is missing");
    return value;
  }

  // convert(name, value), for a function such as to_integer.
  template <FieldName Key, class Convert>
  auto get(const Convert& convert) const {
    return convert(Name{function_, Key.text}, get<Key>());
  }

  template <FieldName Key, class Value, size_t Count>
  Value get(const Choice<Value> (&choices)[Count]) const {
    return to_choice({function_, Key.text}, get<Key>(), choices);
  }

  template <FieldName Key>
  Input input() const {
    return {{function_, Key.text}, get<Key>()};
  }

  // Calls operation(placement) as `out` and `device` ask.
  template <class Operation>
  nb::object run(const Input& data, const Operation& operation) const {
    return bindings::run(function_, data, get<"out">(), get<"device">(), operation);
  }

 private:
  std::string_view function_;
  nb::handle dict_;
};

}  // namespace planish::bindings
