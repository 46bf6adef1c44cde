// The little of C++'s grammar that instrumenting a preprocessed shader takes. No types are known,
// so what is ambiguous without them is read as shaders usually mean it.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "drivers/msl/tokens.h"

namespace planish::msl {

struct Function {
  std::string_view name;  // "operator()" for that one, and "operator" for any other
  Tokens head;
  Tokens body;  // with its braces
};

struct Outline {
  std::vector<Function> functions;  // those in namespaces and classes included
  std::vector<Tokens> variables;    // every other declaration there
};

Outline outline_of(const Tokens& code);

// One of the names in `float a[4] = {}, *p = a`.
struct Declarator {
  size_t name;
  size_t rank;         // how many bounds follow the name
  size_t initializer;  // `end` if there is none
  size_t end;
  bool is_indirect;  // a pointer or a reference
};

// None if the statement is an expression.
std::vector<Declarator> declarators_of(const Tokens& statement);

// If template arguments start at `at`, the index after them; else `at`.
size_t skip_template_arguments(const Tokens& code, size_t at);

// The first of `stops`, or of the tokens that end any operand, that is outside brackets.
size_t end_of_operand(const Tokens& code, size_t from,
                      std::initializer_list<std::string_view> stops);

// If a lambda starts at `at`, the index of the brace that opens its body.
std::optional<size_t> lambda_body(const Tokens& code, size_t at);

}  // namespace planish::msl
