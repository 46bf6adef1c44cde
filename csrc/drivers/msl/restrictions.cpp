#include "drivers/msl/restrictions.h"

#include <algorithm>
#include <set>

namespace planish::msl {
namespace {

using Names = std::set<std::string_view>;

bool is_built_in_type(std::string_view name) {
  if (name.starts_with("packed_")) name.remove_prefix(sizeof "packed");
  if (name.starts_with("atomic_")) name.remove_prefix(sizeof "atomic");
  if (name.starts_with('u')) name.remove_prefix(1);
  for (const std::string_view stem :
       {"bool", "char", "short", "int", "long", "half", "float", "bfloat", "complex", "size"}) {
    if (!name.starts_with(stem)) continue;
    const std::string_view rest = name.substr(stem.size());
    if (stem == "size") return rest == "_t";
    for (const std::string_view suffix : {"8_t", "16_t", "32_t", "64_t", "", "2", "3", "4"}) {
      if (rest == suffix && (stem != "complex" || rest.ends_with("_t"))) return true;
    }
  }
  return false;
}

// The names of structs and of templates' type parameters, unless they also name a value somewhere.
Names declared_types(const Tokens& code) {
  Names types;
  Names values;
  for (size_t i = 0; i < code.size(); ++i) {
    if (!code[i].is_word() || !code[i + 1].is_any({"{", ",", ">", "=", ";", ")", "["})) continue;
    const Token& before = code[i - 1];
    if (before.is_any({"struct", "class", "typename"})) {
      types.insert(code[i].text);
    } else if (before.is_word() || before.is_any({"&", "*"}) || code[i + 1].is("=")) {
      values.insert(code[i].text);
    }
  }
  std::erase_if(types, [&](std::string_view name) { return values.contains(name); });
  return types;
}

// Any other word before the type may be an address space, or a macro that stands for one.
bool lacks_address_space(const Tokens& run, size_t type, const Names& types) {
  const bool is_template = run[type].is_any({"vec", "atomic", "array"}) && run[type + 1].is("<");
  if (!is_template && !is_built_in_type(run[type].text) && !types.contains(run[type].text))
    return false;
  size_t after = is_template ? run.closing(type + 1) + 1 : type + 1;
  if (run[after].is("const")) ++after;
  if (!run[after].is_any({"*", "&"})) return false;
  size_t before = type - 1;
  while (run[before].is_any({"const", "volatile", "unsigned", "static", "inline"})) --before;
  return run[before].is_any({";", "{", "}", "(", ",", "<"});
}

}  // namespace

std::vector<Refusal> refuse_what_metal_lacks(const std::vector<Token>& tokens,
                                             const std::vector<Tokens>& runs) {
  const std::vector<Location> locations = locate(tokens);
  const Names types = declared_types(runs.front());
  std::vector<Refusal> refusals;
  for (const Tokens& run : runs) {
    if (run[0].directive != 0 && !run[1].is("define")) continue;
    for (size_t i = 0; i < run.size(); ++i) {
      if (!run[i].is_word()) continue;
      const std::string_view reason =
          run[i].is("double")                          ? "Metal has no 'double'; use 'float'"
          : run[i].is("long") && run[i + 1].is("long") ? "Metal has no 'long long'; use 'long'"
          : lacks_address_space(run, i, types)
              ? "a pointer or a reference needs an address space: device, constant, threadgroup "
                "or thread"
              : "";
      if (reason.empty()) continue;
      run.replace(i, "@" + run[i].edited);
      refusals.push_back({locations[&run[i] - tokens.data()], reason});
    }
  }
  return refusals;
}

}  // namespace planish::msl
