#include "drivers/msl/collectives.h"

#include <algorithm>

#include "core/fail.h"

namespace planish::msl {
namespace {

bool is_library_collective(std::string_view name) {
  return name.starts_with("simd_") || name.starts_with("quad_") ||
         name.starts_with("simdgroup_multiply") || name == "simdgroup_barrier" ||
         name == "threadgroup_barrier";
}

bool has_lambda(const Tokens& body) {
  for (size_t i = body.find("["); i < body.size(); i = body.find("[", i + 1)) {
    if (lambda_body(body, i)) return true;
  }
  return false;
}

// A function object is called by the name of a variable, or as a temporary by that of its type.
void add_callable_names(const Tokens& code, std::set<std::string_view>& names) {
  for (size_t i = 0; i < code.size(); ++i) {
    const bool follows_type = code[i - 1].is_word() || code[i - 1].is_any({">", "&"});
    if (code[i].is_word() && follows_type && code[i + 1].is_any({";", ",", ")", "=", "{", ">"}))
      names.insert(code[i].text);
  }
}

}  // namespace

Collectives::Collectives(const std::vector<Function>& functions) {
  for (size_t known = -1; known != names_.size();) {
    known = names_.size();
    for (const Function& function : functions) {
      const Tokens member_values =
          function.head.slice(function.head.find(":"), function.head.size());
      if (!are_called_in(function.body) && !are_called_in(member_values)) continue;
      names_.insert(function.name);
      if (function.name != "operator()" && !has_lambda(function.body)) continue;
      names_.insert("operator()");
      for (const Function& caller : functions) {
        add_callable_names(caller.head, names_);
        add_callable_names(caller.body, names_);
      }
    }
  }
}

bool Collectives::are_called_in(const Tokens& code) const {
  const bool has_function_objects = names_.contains("operator()");
  for (size_t i = 0; i < code.size(); ++i) {
    if (has_function_objects && code[i + 1].is("(") &&
        (code[i].is("}") || (code[i].is(")") && code[i - 1].is("(")))) {
      return true;
    }
    if (!code[i].is_word()) continue;
    const bool is_named = names_.contains(code[i].text);
    if (!is_named && !is_library_collective(code[i].text)) continue;
    const Token& next = code[skip_template_arguments(code, i + 1)];
    const bool constructs = is_named && (next.is_any({"{", "<"}) || next.is_word());
    if (next.is("(") || constructs) return true;
  }
  return false;
}

// From the right, since an operand that holds another starts before it.
bool Collectives::scope_operands(const Tokens& expression) const {
  bool any_forks = false;
  const auto scope = [&](size_t begin, size_t end, int arm) {
    const Tokens operand = expression.slice(begin, end);
    if (!are_called_in(operand)) return false;
    operand.wrap(concatenate("[&] { const ", kInternal, "Operand msl_operand(", arm, "); return "),
                 "; }()");
    return true;
  };
  for (size_t i = expression.size(); i-- > 0;) {
    const Token& token = expression[i];
    if (!token.is_any({"?", "&&", "||"})) continue;
    const size_t end = token.is("?")    ? end_of_operand(expression, i + 1, {})
                       : token.is("||") ? end_of_operand(expression, i + 1, {"||", "?"})
                                        : end_of_operand(expression, i + 1, {"&&", "||", "?"});
    bool forks = scope(i + 1, end, 0);
    if (token.is("?")) forks |= scope(end + 1, end_of_operand(expression, end + 1, {}), 1);
    if (!forks) continue;
    expression.replace(
        i, concatenate(token.is("&&") ? "&& " : "|| ", kInternal, "Fork() ", token.text));
    any_forks = true;
  }
  return any_forks;
}

}  // namespace planish::msl
