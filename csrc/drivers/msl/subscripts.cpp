#include "drivers/msl/subscripts.h"

#include "core/fail.h"

namespace planish::msl {
namespace {

// The index after `name`, with any qualifiers.
size_t end_of_name(const Tokens& code, size_t name) {
  const size_t next = skip_template_arguments(code, name + 1);
  return code[next].is("::") && code[next + 1].is_word() ? end_of_name(code, next + 1) : name + 1;
}

// `(thread float*)&a` takes an address, and `(m) & a` does not.
bool follows_address_of(const Tokens& code, size_t at) {
  if (code[at - 1].is("(")) return follows_address_of(code, at - 1);
  if (!code[at - 1].is("&")) return false;
  const Token& before = code[at - 2];
  if (before.is(")")) return code[at - 3].is("*");
  return before.is("return") || (before.kind == Token::Kind::punctuation && !before.is("]"));
}

bool starts_operand(const Tokens& code, size_t at) {
  const Token& before = code[at - 1];
  return code[at].is_word() && !code[at].is_any({"auto", "operator", "return"}) &&
         !before.is_any({".", "->", "::"}) && (!before.is_word() || before.is("return"));
}

bool is_assigned(const Tokens& code, size_t begin, size_t end) {
  while (code[end].is(".")) end += 2;
  return code[begin - 1].is_any({"++", "--"}) ||
         code[end].is_any({"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "++", "--"});
}

// Instruments a name with its members and subscripts. Returns the index after them.
size_t instrument_operand(const Tokens& code, size_t begin, const Tables& tables, Sites& sites) {
  size_t i = end_of_name(code, begin);
  const bool is_address = follows_address_of(code, begin);
  if (const auto table = tables.find(code[i - 1].text);
      table != tables.end() && !code[i].is("(") && decays(code, i - 1, table->second)) {
    code.slice(begin, i).wrap(concatenate(kInternal, "table("),
                              concatenate(", ", sites.add(code[i - 1]), ")"));
  }
  while (true) {
    while (code[i].is_any({".", "->"}) && code[i + 1].is_word()) i += 2;
    if (!code[i].is("[") || is_address) return i;
    const size_t site = sites.add(code[i - 1]);
    const Tokens base = code.slice(begin, i);
    const std::string method =
        base.contains("[") ? "of(" : concatenate("of_named<decltype(", base.spelling(), ")>(");
    for (; code[i].is("["); ++i) {
      const size_t close = code.closing(i);
      instrument_subscripts(code.slice(i + 1, close), tables, sites);
      code.replace(i, ", (");
      code.replace(close, ")");
      i = close;
    }
    code.slice(begin, i).wrap(
        concatenate(kInternal, "Subscripts{msl_frame, ", site, ", ",
                    is_assigned(code, begin, i) ? "true" : "false", "}.", method),
        ")");
  }
}

}  // namespace

size_t Sites::add(const Token& token) {
  if (token.text.empty()) return 0;
  const Location& location = location_of(token);
  rows_ += concatenate(",\n{\"", location.file, "\", ", location.line, ", \"",
                       token.is_word() ? token.text : "", "\", ",
                       location.occurrence - copies_before(token), "}");
  return count_++;
}

// rewrite_conditionals repeats each arm inside Arm<...>.
unsigned Sites::copies_before(const Token& token) const {
  const Token* first = &token;
  while (first > tokens_.data() && first->space.find('\n') == std::string_view::npos) --first;
  unsigned copies = 0;
  for (int depth = 0; first < &token; ++first) {
    if (depth > 0 || (first->is("(") && first > tokens_.data() && first[-1].is("decltype")))
      depth += int{first->is("(")} - int{first->is(")")};
    copies += unsigned{depth > 0 && first->is(token.text)};
  }
  return copies;
}

std::string Sites::table() const {
  return concatenate(
      "extern \"C\" __attribute__((visibility(\"default\"))) const "
      "planish_shader::planish::shader_abi::Site planish_sites[] = {",
      rows_, "};\n",
      "extern \"C\" __attribute__((visibility(\"default\"))) const unsigned planish_site_count = ",
      count_, ";\n");
}

bool decays(const Tokens& code, size_t at, size_t rank) {
  size_t subscripts = 0;
  for (size_t i = at + 1; code[i].is("["); i = code.closing(i) + 1) ++subscripts;
  return subscripts < rank || follows_address_of(code, at);
}

void instrument_subscripts(const Tokens& expression, const Tables& tables, Sites& sites) {
  for (size_t i = 0; i < expression.size();) {
    if (expression[i].is_any({"decltype", "sizeof", "alignof"}) && expression[i + 1].is("(")) {
      i = expression.closing(i + 1) + 1;
    } else if (starts_operand(expression, i)) {
      i = instrument_operand(expression, i, tables, sites);
    } else {
      ++i;
    }
  }
}

}  // namespace planish::msl
