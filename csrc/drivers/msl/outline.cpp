#include "drivers/msl/outline.h"

#include <algorithm>
#include <utility>

namespace planish::msl {
namespace {

// These take parentheses that are neither a call nor a list of parameters.
bool is_specifier(const Token& token) {
  return token.is_any({"alignas", "__attribute__", "decltype", "explicit", "noexcept"});
}

// What the tokens of a declaration have shown so far.
struct Head {
  size_t begin;
  std::string_view function = {};
  bool opens_scope = false;  // a namespace or a class
  bool has_initializer = false;
  bool initializes_members = false;
};

}  // namespace

Outline outline_of(const Tokens& code) {
  Outline outline;
  Head head{0};
  for (size_t i = 0; i < code.size(); ++i) {
    const Token& token = code[i];
    if (token.is("template")) {
      if (code[i + 1].is("<")) i = code.closing(i + 1);
    } else if (token.is_any({"namespace", "struct", "class", "union"})) {
      head.opens_scope = !code[i - 1].is("enum");
    } else if (token.is("operator")) {
      head.function = code[i + 1].is("(") ? "operator()" : "operator";
      i = code.find("(", i + 2) - 1;
    } else if (token.is("=")) {
      head.has_initializer = true;
    } else if (token.is(":")) {
      head.initializes_members = !head.function.empty();
    } else if (token.is("<") && !head.has_initializer) {
      const size_t after = skip_template_arguments(code, i);
      if (after > i && code[after].is("(") && head.function.empty())
        head.function = code[i - 1].text;
      if (after > i) i = after - 1;
    } else if (token.is_any({"(", "["})) {
      if (token.is("(") && head.function.empty() && !head.has_initializer &&
          !is_specifier(code[i - 1])) {
        head.function = code[i - 1].text;
      }
      i = code.closing(i);
    } else if (token.is("{")) {
      const bool is_member_value = head.initializes_members && !code[i - 1].is_any({")", "}"});
      if (!head.function.empty() && !is_member_value) {
        const size_t end = code.closing(i) + 1;
        outline.functions.push_back({head.function, code.slice(head.begin, i), code.slice(i, end)});
        head = {end};
        i = end - 1;
      } else if (head.opens_scope && head.function.empty() && !head.has_initializer) {
        head = {i + 1};
      } else {
        i = code.closing(i);
      }
    } else if (token.is_any({";", "}"})) {
      if (head.function.empty()) outline.variables.push_back(code.slice(head.begin, i));
      head = {i + 1};
    }
  }
  return outline;
}

// A declaration starts with at least two names that no `::` joins: a type's, and a variable's.
std::vector<Declarator> declarators_of(const Tokens& statement) {
  std::vector<Declarator> declarators;
  int names = 0;
  bool is_indirect = false;
  for (size_t i = 0; i <= statement.size(); ++i) {
    const Token& token = statement[i];
    if (is_specifier(token)) {
      names += int{token.is("decltype")};
      i = statement.closing(i + 1);
    } else if (token.is_word()) {
      names += int{!statement[i - 1].is("::") || names == 0};
    } else if (token.is("<") && statement.closing(i) > i) {
      i = statement.closing(i);
    } else if (token.is_any({"*", "&", "&&"})) {
      is_indirect = true;
    } else if (!token.is("::")) {
      if (names < 2 || !statement[i - 1].is_word() || !token.is_any({"[", "=", "(", "{", ",", ""}))
        break;
      Declarator declarator{i - 1, 0, i, 0, std::exchange(is_indirect, false)};
      for (; statement[declarator.initializer].is("["); ++declarator.rank)
        declarator.initializer = statement.closing(declarator.initializer) + 1;
      i = declarator.end = end_of_operand(statement, declarator.initializer, {});
      declarators.push_back(declarator);
    }
  }
  return declarators;
}

size_t skip_template_arguments(const Tokens& code, size_t at) {
  if (!code[at].is("<") || !code[at - 1].is_word()) return at;
  const size_t last = code.closing(at);
  if (last == at || !code[last + 1].is_any({"(", "::", "{"})) return at;
  const Tokens inside = code.slice(at + 1, last);
  const bool compares = inside.find_outside_brackets({"&&", "||", "?", ":"}) < inside.size();
  return compares ? at : last + 1;
}

size_t end_of_operand(const Tokens& code, size_t from,
                      std::initializer_list<std::string_view> stops) {
  int open_conditionals = 0;
  for (size_t i = from; i < code.size(); ++i) {
    const Token& token = code[i];
    if (token.is_any(stops) || token.is_any({";", ")", "]", "}"})) return i;
    if (token.is_any({",", ":"}) && open_conditionals == 0) return i;
    open_conditionals += int{token.is("?")} - int{token.is(":")};
    if (token.is_any({"(", "[", "{"})) i = code.closing(i);
    if (token.is("<")) i = std::max(i + 1, skip_template_arguments(code, i)) - 1;
  }
  return code.size();
}

std::optional<size_t> lambda_body(const Tokens& code, size_t at) {
  const Token& before = code[at - 1];
  const bool is_subscript = before.is_any({")", "]"}) || (before.is_word() && !before.is("return"));
  if (!code[at].is("[") || is_subscript) return std::nullopt;
  const size_t body = code.find_outside_brackets({"{", ";", ",", "="}, code.closing(at) + 1);
  return code[body].is("{") ? std::optional(body) : std::nullopt;
}

}  // namespace planish::msl
