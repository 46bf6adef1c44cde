// Python values to plain C++ ones, with errors that name the function and the argument.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string>
#include <string_view>

#include "core/choice.h"
#include "core/fail.h"
#include "planish/array.h"

namespace planish::bindings {

namespace nb = nanobind;

// Which argument of which function, for error messages.
struct Name {
  std::string_view function;
  std::string_view argument;
};

std::string repr_of(nb::handle value);

// Refuses a masked array in which something is masked, also inside lists and tuples.
void refuse_masked(const Name& name, nb::handle value);

// A bool, 0 or 1. Anything else is an argument out of place, or a string such as "False".
bool to_bool(const Name& name, nb::handle value);

// A bool is neither an integer nor a real number here.
int64_t to_integer(const Name& name, nb::handle value);
std::optional<int64_t> to_optional_integer(const Name& name, nb::handle value);

// An integer, or a sequence of them.
Dims to_dims(const Name& name, nb::handle value);
nb::tuple to_tuple(const Dims& dims);

// Valid while `value` lives.
std::string_view to_string(const Name& name, nb::handle value);

double to_real(const Name& name, nb::handle value);

// What a string stands for.
template <class Value, size_t Count>
Value to_choice(const Name& name, nb::handle value, const Choice<Value> (&choices)[Count]) {
  const auto found = std::ranges::find(choices, to_string(name, value), &Choice<Value>::name);
  if (found != std::end(choices)) return found->value;
  std::string listed;
  for (const Choice<Value>& choice : choices) listed += concatenate("'", choice.name, "', ");
  fail<ValueError>(name.function, name.argument, " must be one of ", listed, "got ",
                   repr_of(value));
}

// None gives std::nullopt.
std::optional<Device> to_device(std::string_view function, nb::handle value);

}  // namespace planish::bindings
