#include "drivers/msl/rewrite.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "core/fail.h"

namespace planish::msl {
namespace {

using Names = std::set<std::string_view>;

std::string internal(std::string_view text) { return std::string(kInternal).append(text); }

// Metal has no double: 0.5 is a float, 0.5h a half and 0.5bf a bfloat.
std::string float_literal(std::string_view text) {
  std::string number(text);
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  if (text.find_first_of(hexadecimal ? "pP" : ".eE") == std::string_view::npos) return number;
  if (text.ends_with('h') || text.ends_with('H')) {
    return "half(" + number.substr(0, text.size() - 1) + "f)";
  }
  if (text.ends_with("bf") || text.ends_with("BF")) {
    return "bfloat(" + number.substr(0, text.size() - 2) + "f)";
  }
  return text.ends_with('f') || text.ends_with('F') ? number : number + "f";
}

// `constant` means const, which C++ does not allow twice in one type.
// What will stand beside a macro that is only that word is not known, so it gets none.
bool needs_no_const(const Tokens& run, size_t at) {
  if (run[at].directive != 0 && run.size() == 4) return true;
  if (run[at + 1].is(":")) return true;  // it qualifies a constructor
  size_t begin = at;
  while (run[begin - 1].is_word()) --begin;
  for (size_t i = begin; run[i].is_word(); ++i) {
    if (run[i].is("const")) return true;
  }
  return false;
}

// Whether the `threadgroup` at `at` declares a variable, rather than qualifying a pointee.
bool declares_variable(const Tokens& run, size_t at) {
  if (run[at + 1].is(":")) return false;  // it qualifies a constructor
  const size_t end = run.find_outside_brackets({"*", "&", "[", ",", ";", "=", "{", ")", ">"}, at);
  const bool is_statement = run[run.find_outside_brackets({";", ")"}, at)].is(";");
  return end > at + 1 && run[end].is_any({"[", ",", ";", "=", "{"}) && is_statement;
}

// Sim keeps each variable apart, for each group that is running. The declaration stays, under
// another name, to give the type and an identity.
void move_variables_to_runtime(const Tokens& run, size_t at) {
  const size_t end = run.find_outside_brackets({";"}, at);
  std::string references = ";";
  for (size_t i = at; i < end; i = run.find_outside_brackets({",", ";"}, i) + 1) {
    const size_t declarator = run.find_outside_brackets({"[", ",", ";"}, i) - 1;
    const std::string name(run[declarator].text);
    run.replace(declarator, name + "_declared");
    references += concatenate(" auto& ", name, " = ", kInternal, "threadgroup_variable(", name,
                              "_declared, \"", name, "\");");
  }
  run.replace(at, "static");
  run.replace(end, references);
}

void rewrite_threadgroup(const Tokens& run, size_t at, Target target) {
  // What a macro that ends with the word qualifies is not known. Leave it to fail to compile.
  if (run[at].directive != 0 && run.find_outside_brackets({"*", "&", ";"}, at) == run.size())
    return;
  if (!declares_variable(run, at)) {
    run.replace(at, "");
  } else if (target == Target::cuda) {
    run.replace(at, "__shared__ __align__(16)");
  } else {
    move_variables_to_runtime(run, at);
  }
}

// The words that stand directly in the body of a struct: a superset of its members' names.
Names member_names(const Tokens& code) {
  Names names;
  for (size_t i = 0; i < code.size(); ++i) {
    if (!code[i].is_any({"struct", "class", "union"})) continue;
    const size_t body = code.find_outside_brackets({"{", ";", ",", ">", ")"}, i);
    if (!code[body].is("{")) continue;
    for (size_t j = body + 1, end = code.closing(body); j < end; ++j) {
      if (code[j].is_word() && !code[j - 1].is(".")) names.insert(code[j].text);
      if (code[j].is_any({"(", "{"})) j = code.closing(j);
    }
  }
  return names;
}

void rewrite_swizzle(const Tokens& run, size_t at) {
  const std::string_view name = run[at].text;
  const std::string_view letters = name.find_first_of("xyzw") == 0 ? "xyzw" : "rgba";
  if (name.size() > 4 || name.find_first_not_of(letters) != std::string_view::npos) return;
  if (name.size() == 1) return run.replace(at, {"xyzw"[letters.find(name[0])]});
  const bool assigned = run[at + 1].is_any({"=", "+=", "-=", "*=", "/="});
  std::string call = assigned ? "template swizzled<" : "template swizzle<";
  for (const char letter : name) call += std::to_string(letters.find(letter)) + ",";
  call.back() = '>';
  run.replace(at, call + "()");
}

// NVRTC knows `#pragma unroll` but not Clang's longer spellings. On sim, where trip counts are
// not known, unrolling would only slow the compiler down.
std::string translate_pragma(const std::string& pragma, Target target) {
  if (pragma.find("unroll") == std::string::npos)
    return pragma.starts_with("clang loop") ? "" : pragma;
  if (target == Target::sim) return "";
  if (!pragma.starts_with("clang loop")) return pragma;
  if (pragma.find("disable") != std::string::npos) return "unroll 1";
  const size_t count = pragma.find("_count");
  return count == std::string::npos ? "unroll" : "unroll " + pragma.substr(pragma.find('('));
}

void rewrite_directive(const Tokens& directive, Target target) {
  const bool includes_library =
      directive[1].is("include") && directive[2].is("<") && directive[3].text.starts_with("metal_");
  if (includes_library) directive.erase();
  if (directive[1].is("pragma")) {
    const std::string pragma =
        translate_pragma(directive.slice(2, directive.size()).spelling(), target);
    directive.erase();
    directive.replace(0, "#pragma " + pragma);
  }
}

void rewrite_word(const Tokens& run, size_t at, const Names& members, Target target) {
  const Token& word = run[at];
  if (run[at - 1].is_any({".", "->"})) {
    const bool is_pack = run[at - 2].is(".");
    if (!is_pack && !members.contains(word.text)) rewrite_swizzle(run, at);
  } else if (word.is_any({"device", "thread"})) {
    run.replace(at, "");
  } else if (word.is("constant")) {
    run.replace(at, needs_no_const(run, at) ? "" : "const");
  } else if (word.is("threadgroup")) {
    rewrite_threadgroup(run, at, target);
  } else if (word.is("kernel")) {
    run.replace(at, "static inline");
  } else if (word.is("_Pragma") && run[at + 2].kind == Token::Kind::quoted) {
    const std::string_view quoted = run[at + 2].text;
    const std::string pragma(quoted.substr(1, quoted.size() - 2));
    run.replace(at + 2, '"' + translate_pragma(pragma, target) + '"');
  }
}

// Makes `name` a variable that sim sets before each dispatch. `head` is what precedes the `=`.
void set_at_dispatch(const Tokens& declaration, const Tokens& head, size_t name,
                     const std::string& initializer) {
  const std::string variable(head[name].text);
  const std::string type = variable + "_type";
  head.replace(head.find("static"), "");
  head.replace(name, type);
  const std::string text = "typedef " + head.spelling() + "; static metal::remove_cv_t<" + type +
                           "> " + variable + "; static " + internal("Setter ") + variable +
                           "_setter([] { " + type + " msl_value = " + initializer +
                           "; __builtin_memcpy(&" + variable +
                           ", &msl_value, sizeof msl_value); });";
  declaration.erase();
  declaration.replace(0, text);
}

void rewrite_function_constant(const Tokens& declaration, const FunctionConstant& constant,
                               Target target) {
  const std::string value = internal("function_constant(") + std::to_string(constant.index) + ")";
  const size_t name = declaration.find(constant.name);
  if (target == Target::cuda) {
    declaration.replace(name, constant.name + " = " + value);
  } else {
    set_at_dispatch(declaration, declaration.slice(0, name + 1), name, value);
  }
}

// On sim, a value derived from function constants has to follow them.
void rewrite_derived_constant(const Tokens& declaration, Names& varying) {
  const size_t equals = declaration.find_outside_brackets({"=", "(", "{"});
  const Tokens head = declaration.slice(0, equals);
  if (!declaration[equals].is("=") || head.contains("constexpr") || head.contains("operator"))
    return;
  const Tokens initializer = declaration.slice(equals + 1, declaration.size() - 1);
  const auto is_used = [&](std::string_view name) { return initializer.contains(name); };
  if (std::ranges::any_of(varying, is_used)) {
    const size_t name = head.find_outside_brackets({"["}) - 1;
    varying.insert(head[name].text);
    set_at_dispatch(declaration, head, name, initializer.spelling());
  } else if (const size_t keyword = head.find("constant"); keyword < head.size()) {
    // One that is derived out of sight, in a macro or a function, must not be fixed at zero.
    head.replace(keyword, "constinit " + head[keyword].edited);
  }
}

// An access label, or a macro that needs no semicolon, is taken as part of the next declaration.
Tokens without_preamble(const Tokens& declaration) {
  const bool is_macro = declaration[0].is_word() && declaration[1].is("(") &&
                        declaration[declaration.closing(1) + 1].is_word() &&
                        !declaration[declaration.closing(1) + 1].is_any(
                            {"const", "device", "thread", "threadgroup", "constant"});
  if (!is_macro && !declaration[1].is(":")) return declaration;
  return without_preamble(
      declaration.slice(is_macro ? declaration.closing(1) + 1 : 2, declaration.size()));
}

}  // namespace

void rewrite_syntax(const std::vector<Tokens>& runs, Target target) {
  const Names members = member_names(runs.front());
  for (const Tokens& run : runs) {
    if (run[0].directive != 0 && !run[1].is("define")) {
      rewrite_directive(run, target);
      continue;
    }
    for (size_t i = 0; i < run.size(); ++i) {
      if (run.starts_attribute(i)) {
        const Tokens attribute = run.slice(i, run.closing(i) + 1);
        attribute.erase();
        if (attribute.contains("kernel")) attribute.replace(0, "static inline");
        i = run.closing(i);
      } else if (run[i].kind == Token::Kind::number) {
        run.replace(i, float_literal(run[i].text));
      } else if (run[i].is_word()) {
        rewrite_word(run, i, members, target);
      }
    }
  }
}

void rewrite_conditionals(const Tokens& code) {
  for (size_t i = code.find("?"); i < code.size(); i = code.find("?", i + 1)) {
    const size_t colon = code.find_outside_brackets({":", ";"}, i);
    const size_t end =
        code.find_outside_brackets({",", ";", ")", "]", "}", ":", ">", "="}, colon + 1);
    const Tokens arms[] = {code.slice(i + 1, colon), code.slice(colon + 1, end)};
    // A 0 may be a null pointer, and a > may end a template's arguments.
    const auto is_plain = [](const Tokens& arm) {
      return arm.size() > 0 && !arm.contains("?") && arm.spelling() != "0";
    };
    if (code[end].is_any({">", "=", ""}) || !std::ranges::all_of(arms, is_plain)) continue;

    const std::string types[] = {"decltype((" + arms[0].spelling() + "))",
                                 "decltype((" + arms[1].spelling() + "))"};
    for (const int side : {0, 1}) {
      const Tokens& arm = arms[side];
      arm.replace(0, concatenate("static_cast<", kInternal, "Arm<", types[side], ", ",
                                 types[1 - side], ">>((", arm[0].edited));
      arm.replace(arm.size() - 1, arm[arm.size() - 1].edited + "))");
    }
  }
}

void rewrite_integer_initializers(const Tokens& code) {
  for (size_t i = code.find("="); i < code.size(); i = code.find("=", i + 1)) {
    const bool is_integer = code[i - 2].is_any(
        {"char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "int8_t", "uint8_t",
         "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t", "uint64_t", "size_t"});
    const Token& before = code[code[i - 3].is("const") ? i - 4 : i - 3];
    if (is_integer && before.is_any({";", "{", "}"}) && !code[i + 1].is("{"))
      code.replace(i, concatenate("=", kInternal, "ToInteger() ="));
  }
}

void merge_address_space_overloads(const Tokens& code) {
  std::map<std::string, std::string> first_spellings;
  for (const Tokens& found : declarations(code)) {
    const Tokens declaration = without_preamble(found);
    std::string with_spaces;
    std::string without_spaces;
    for (size_t i = 0; i < declaration.size(); ++i) {
      const Token& token = declaration[i];
      with_spaces.append(token.text).append(" ");
      // `constant` also means const, which a function's parameter keeps.
      const bool is_space = token.is_any({"device", "thread", "threadgroup", "constant"});
      if (!is_space || !token.edited.empty())
        without_spaces.append(is_space ? token.edited : token.text).append(" ");
    }
    // Exact copies are left alone: they are in different arms of an #if, or a true mistake.
    if (first_spellings.emplace(without_spaces, with_spaces).first->second != with_spaces) {
      declaration.erase();
    } else if (const size_t body = declaration.find_outside_brackets({"{", "=", "operator"});
               declaration[body].is("{") && declaration[declaration.size() - 1].is(";")) {
      merge_address_space_overloads(declaration.slice(body + 1, declaration.closing(body)));
    }
  }
}

void rewrite_declarations(const std::vector<Tokens>& declarations, const Signature& signature,
                          Target target) {
  Names varying;
  auto constant = signature.constants.begin();
  for (const Tokens& declaration : declarations) {
    const Tokens head = declaration.slice(0, declaration.find("{"));
    if (head.contains("host_name")) {
      declaration.erase();
    } else if (head.contains("function_constant") && !head.contains("kernel")) {
      varying.insert(constant->name);
      rewrite_function_constant(declaration, *constant++, target);
    } else if (target == Target::sim) {
      rewrite_derived_constant(declaration, varying);
    }
  }
}

}  // namespace planish::msl
