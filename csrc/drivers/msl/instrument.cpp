// Every edit wraps a run of tokens, and is made after those inside that run.
#include "drivers/msl/instrument.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "drivers/msl/collectives.h"
#include "drivers/msl/subscripts.h"

namespace planish::msl {
namespace {

// Later than any arm of a branch.
constexpr int kLastArm = 1 << 20;

const Token& first_word(const Tokens& code) {
  for (size_t i = 0; i < code.size(); ++i) {
    if (code[i].is_word()) return code[i];
  }
  return code[0];
}

// Of a declaration: whether it lives as long as the program, and cannot be changed.
bool is_table(const Tokens& type, bool is_in_function) {
  return type.contains("constexpr") ||
         (type.contains("const") && (!is_in_function || type.contains("static")));
}

void add_tables(const Tokens& declaration, bool is_in_function, Tables& tables) {
  const std::vector<Declarator> declarators = declarators_of(declaration);
  if (declarators.empty() || !is_table(declaration.slice(0, declarators[0].name), is_in_function))
    return;
  for (const Declarator& declarator : declarators) {
    if (declarator.rank > 0) tables[declaration[declarator.name].text] = declarator.rank;
  }
}

bool brackets_match(const Tokens& code) {
  constexpr std::string_view kOpening = "([{";
  constexpr std::string_view kClosing = ")]}";
  std::string expected;
  for (size_t i = 0; i < code.size(); ++i) {
    const char first = code[i].text[0];
    if (const size_t kind = kOpening.find(first); kind != std::string_view::npos) {
      expected += kClosing[kind];
    } else if (kClosing.find(first) != std::string_view::npos) {
      if (!expected.ends_with(first)) return false;
      expected.pop_back();
    }
  }
  return expected.empty();
}

// What the functions of a shader share.
struct Shader {
  Probes probes;
  Sites sites;
  Collectives collectives;
  Tables tables;
};

class FunctionInstrumenter {
 public:
  FunctionInstrumenter(Shader& shader, const Function& function)
      : shader_(shader),
        code_(function.body),
        is_constexpr_(function.head.contains("constexpr")),
        is_library_(is_library_file(shader.sites.location_of(code_[0]).file)),
        is_operator_(function.name == "operator"),
        scopes_everything_(!is_library_ && shader.collectives.hide_in_operators()) {}

  void run() {
    block(0);
    std::string opening = "{";
    if (has(Probes::statements)) opening += concatenate(kInternal, "Frame msl_frame;");
    if (has_loops_) opening += "unsigned msl_turns = 0;";
    // Lanes that return early wait for the rest after the call. If a caller cannot know that it is
    // making one, the call must leave the position as it was, as an operand does.
    if (!is_operator_ && shader_.collectives.are_called_in(code_)) {
      if (has_scopes_ || !is_library_) opening += scope("msl_function");
    } else if (has_scopes_ || scopes_everything_) {
      opening += concatenate("const ", kInternal, "Operand msl_function(", kLastArm, ");");
    }
    code_.replace(0, opening);
  }

 private:
  bool has(Probes probes) const { return shader_.probes >= probes && !is_library_; }
  static std::string scope(std::string_view name) {
    return concatenate("const ", kInternal, "Scope ", name, ";");
  }

  bool needs_scope(const Tokens& code) {
    const bool needs = scopes_everything_ || shader_.collectives.are_called_in(code);
    has_scopes_ |= needs;
    return needs;
  }

  // These instrument what starts at `at`, and return the index after it.

  size_t block(size_t at) {
    const size_t close = code_.closing(at);
    for (size_t i = at + 1; i < close;) i = std::max(i + 1, statement(i));
    return close + 1;
  }

  size_t statement(size_t at) {
    if (at + 1 >= code_.size()) return at;  // one is missing, as the compiler will say
    const Token& first = code_[at];
    if (first.is("{")) return block(at);
    if (first.is("if")) return branch(at);
    if (first.is("switch")) return selection(at);
    if (first.is_any({"for", "while", "do"})) return loop(at);
    if (first.is_any({"case", "default"})) {
      labels_.push_back(end_of_operand(code_, at + 1, {}));
      return labels_.back() + 1;
    }
    const size_t end = std::min(code_.find_outside_brackets({";"}, at), code_.size() - 2) + 1;
    if (first.is_any({"struct", "class", "union"})) {
      for (const Function& method : outline_of(code_.slice(at, end)).functions)
        FunctionInstrumenter(shader_, method).run();
    } else if (!first.is_any({";", "using", "typedef", "enum", "static_assert", "break"})) {
      simple_statement(at, end);
    }
    return end;
  }

  // The statement under an `if`, which gets braces.
  size_t substatement(size_t at) {
    const size_t end = statement(at);
    code_.slice(at, end).wrap("{", "}");
    return end;
  }

  size_t branch(size_t at) {
    const size_t body = parentheses(code_.find("(", at));
    const size_t middle = substatement(body);
    const size_t end = code_[middle].is("else") ? substatement(middle + 1) : middle;
    const Tokens whole = code_.slice(at, end);
    if (needs_scope(whole)) {
      code_.slice(middle + 1, end).wrap("{ msl_branch.take(1);", "}");
      whole.wrap("{" + scope("msl_branch"), "}");
    }
    return end;
  }

  size_t selection(size_t at) {
    const std::vector<size_t> outer_labels = std::exchange(labels_, {});
    const size_t end = statement(parentheses(at + 1));
    const Tokens whole = code_.slice(at, end);
    if (needs_scope(whole)) {
      for (size_t i = 0; i < labels_.size(); ++i)
        code_.replace(labels_[i], concatenate(": msl_branch.take(", i + 1, ");"));
      whole.wrap("{" + scope("msl_branch"), "}");
    }
    labels_ = outer_labels;
    return end;
  }

  size_t loop(size_t at) {
    const bool tests_last = code_[at].is("do");
    const size_t body = tests_last ? at + 1 : parentheses(at + 1);
    const size_t body_end = statement(body);
    const size_t end = tests_last ? parentheses(body_end + 1) + 1 : body_end;
    const Tokens whole = code_.slice(at, end);
    std::string opening = "{";
    if (!is_library_) opening += concatenate(kInternal, "count_turn(msl_turns);");
    has_loops_ |= !is_library_;
    const bool is_scoped = needs_scope(whole);
    code_.slice(body, body_end).wrap(is_scoped ? opening + scope("msl_turn") : opening, "}");
    if (is_scoped) whole.wrap("{" + scope("msl_loop"), "}");
    return end;
  }

  // The clauses of an `if`, a `switch` or a loop.
  size_t parentheses(size_t at) {
    const size_t close = code_.closing(at);
    if (code_[at - 1].is("constexpr")) return close + 1;
    for (size_t begin = at + 1; begin < close;) {
      const size_t end = code_.slice(0, close).find_outside_brackets({";"}, begin);
      const Tokens clause = code_.slice(begin, end);
      const bool is_range = clause[end_of_operand(clause, 0, {})].is(":");
      // Only the first clause can be a declaration; `i & mask` looks like one too.
      const std::vector<Declarator> declarators =
          begin == at + 1 ? declarators_of(clause) : std::vector<Declarator>{};
      if (!declarators.empty() && clause[declarators[0].initializer].is_any({"=", "{"})) {
        for (const Declarator& declarator : declarators)
          marked_expression(clause.slice(declarator.initializer + 1, declarator.end), false);
      } else if (!is_range) {
        marked_expression(clause, clause.size() > 1);
      }
      begin = end + 1;
    }
    return close + 1;
  }

  void marked_expression(const Tokens& code, bool is_marked) {
    expression(code);
    if (is_marked && has(Probes::statements)) code.wrap(mark(code) + ", ", "");
  }

  std::string mark(const Tokens& code) {
    return concatenate("msl_frame.reach(", shader_.sites.add(first_word(code)), ")");
  }

  void simple_statement(size_t begin, size_t end) {
    const Tokens code = code_.slice(begin, end - 1);
    const std::vector<Declarator> declarators =
        code[0].is("return") ? std::vector<Declarator>{} : declarators_of(code);
    const Tokens type = code.slice(0, declarators.empty() ? 0 : declarators[0].name);
    if (type.contains("constexpr") || type.contains("static")) return declare_tables(code, type);

    std::string after;
    if (declarators.empty()) {
      expression(code);
      if (code[0].is_word() && code[1].is("=")) after = keep(code, 0);
    }
    for (const Declarator& declarator : declarators) {
      expression(code.slice(declarator.initializer, declarator.end));
      if (declarator.rank > 0) {
        after += guard(code, declarator, code_.slice(end, code_.size()));
      } else if (!declarator.is_indirect && declarator.initializer < declarator.end) {
        after += keep(code, declarator.name);
      }
    }
    if (has(Probes::statements)) code_.slice(begin, end).wrap(mark(code) + ";", after);
    if (scopes_everything_) code_.slice(begin, end).wrap("{" + scope("msl_statement") + "}", "");
  }

  // A table that is not static would be on the stack, where msl::table does not look.
  void declare_tables(const Tokens& declaration, const Tokens& type) {
    if (!has(Probes::arrays) || is_constexpr_) return;
    add_tables(declaration, true, shader_.tables);
    if (declaration[type.size() + 1].is("[") && !type.contains("static"))
      declaration.wrap("static ", "");
  }

  // The compiler would drop a load whose value is not used, and its fault with it.
  std::string keep(const Tokens& statement, size_t name) const {
    const bool may_load = statement.contains("[") || statement.contains("*");
    if (!has(Probes::arrays) || !may_load) return "";
    return concatenate(kInternal, "keep<decltype(", statement[name].text, ")>(",
                       statement[name].text, ");");
  }

  // Moves an array that is reached through pointers to where its surroundings are watched.
  std::string guard(const Tokens& declaration, const Declarator& array, const Tokens& rest) {
    const std::string_view name = declaration[array.name].text;
    if (!has(Probes::arrays) || is_constexpr_ ||
        declaration.find(name, array.name + 1) < declaration.size()) {
      return "";
    }
    size_t use = rest.find(name);
    while (use < rest.size() && !decays(rest, use, array.rank)) use = rest.find(name, use + 1);
    if (use == rest.size()) return "";
    declaration.replace(array.name, concatenate("msl_declared_", name));
    return concatenate(kInternal, "Guarded<decltype(msl_declared_", name, "), ",
                       array.initializer < array.end ? "true" : "false", "> msl_guarded_", name,
                       "(msl_declared_", name, ", ", shader_.sites.add(declaration[array.name]),
                       "); auto& ", name, " = msl_guarded_", name, ".array();");
  }

  void expression(const Tokens& code) {
    for (size_t i = code.find("["); i < code.size(); i = code.find("[", i + 1)) {
      const std::optional<size_t> body = lambda_body(code, i);
      if (!body) continue;
      const size_t end = code.closing(*body) + 1;
      FunctionInstrumenter(shader_, {"", code.slice(i, *body), code.slice(*body, end)}).run();
      return expression(code.slice(end, code.size()));
    }
    if (has(Probes::arrays)) instrument_subscripts(code, shader_.tables, shader_.sites);
    has_scopes_ |= shader_.collectives.scope_operands(code);
  }

  Shader& shader_;
  const Tokens code_;
  const bool is_constexpr_;
  const bool is_library_;
  const bool is_operator_;
  const bool scopes_everything_;
  bool has_loops_ = false;
  bool has_scopes_ = false;
  std::vector<size_t> labels_;  // the colons of the innermost switch
};

}  // namespace

std::string instrument(std::string_view preprocessed, Probes probes) {
  // Most of the text is the stand-in library, which ends with the last line marker that names it.
  const size_t start = preprocessed.rfind('\n', preprocessed.rfind("\"metal_stdlib\""));
  std::vector<Token> tokens = tokenize(preprocessed.substr(start));
  Sites sites(tokens);
  std::vector<Token*> code;
  for (Token& token : tokens) {
    const std::string_view file = sites.location_of(token).file;
    if (token.directive == 0 && !file.starts_with("drivers/") && file != "entry point")
      code.push_back(&token);
  }
  const Tokens whole(std::move(code));
  if (!brackets_match(whole)) return "static_assert(false, \"the brackets do not match\");\n";
  const Outline outline = outline_of(whole);
  Shader shader{probes, std::move(sites), Collectives(outline.functions), {}};
  for (const Tokens& variable : outline.variables) add_tables(variable, false, shader.tables);
  for (const Function& function : outline.functions) FunctionInstrumenter(shader, function).run();
  return concatenate(preprocessed.substr(0, start), join(tokens), shader.sites.table());
}

}  // namespace planish::msl
