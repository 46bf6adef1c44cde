// A function's arguments, which cross from Python by name: as one dict, or as keywords.
#pragma once

#include <algorithm>
#include <span>

#include "bindings/boundary.h"

namespace planish::bindings {

template <size_t Length>
struct FieldName {
  consteval FieldName(const char (&name)[Length]) { std::copy_n(name, Length, text); }

  char text[Length]{};
};

class Fields {
 public:
  // The text of a FieldName has one address in the whole program.
  using Keyword = std::pair<const char*, nb::handle>;

  Fields(std::string_view function, nb::handle dict) : function_(function), dict_(dict) {}
  Fields(std::string_view function, std::span<const Keyword> keywords)
      : function_(function), keywords_(keywords) {}

  std::string_view function() const { return function_; }

  template <FieldName Key>
  nb::handle get() const {
    for (const auto& [name, value] : keywords_) {
      if (name == Key.text) return value;
    }
    static PyObject* const key = PyUnicode_InternFromString(Key.text);
    const nb::handle value = dict_.is_valid() ? PyDict_GetItem(dict_.ptr(), key) : nullptr;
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
  std::span<const Keyword> keywords_;
};

template <FieldName>
using HandleFor = nb::handle;

// Defines a function of these keywords, for calls so short that making a dict would slow them.
template <FieldName... Keys>
void define_with_keywords(nb::module_& module, const char* name,
                          nb::object (*function)(const Fields&)) {
  const auto call = [name, function](HandleFor<Keys>... values) {
    const Fields::Keyword keywords[] = {{Keys.text, values}...};
    return function(Fields(name, keywords));
  };
  module.def(name, call, nb::arg(Keys.text).none()...);
}

}  // namespace planish::bindings
