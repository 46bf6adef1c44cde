#include "drivers/msl/lines.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "core/fail.h"

namespace planish::msl {
namespace {

// Reads `#line 3 "source"` or `# 3 "source"`, which gives the location of the line after it.
bool read_marker(std::span<const Token> directive, Location& next) {
  const size_t number = directive.size() > 1 && directive[1].is("line") ? 2 : 1;
  if (directive.size() < number + 2 || !directive[0].is("#") ||
      directive[number].kind != Token::Kind::number ||
      directive[number + 1].kind != Token::Kind::quoted) {
    return false;
  }
  const std::string_view quoted = directive[number + 1].text;
  next = {quoted.substr(1, quoted.size() - 2),
          static_cast<unsigned>(std::strtol(directive[number].edited.c_str(), nullptr, 10))};
  return true;
}

}  // namespace

std::vector<Location> locate(const std::vector<Token>& tokens) {
  std::vector<Location> locations;
  locations.reserve(tokens.size());
  Location here{"", 1};
  std::map<std::string_view, unsigned> seen;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    if (const auto lines = std::ranges::count(token.space, '\n'); lines > 0) {
      here.line += lines;
      seen.clear();
    }
    if (token.directive != 0 && read_marker(std::span(tokens).subspan(i), here)) --here.line;
    locations.push_back({here.file, here.line, token.text, seen[token.text]++});
  }
  return locations;
}

bool is_library_file(std::string_view file) {
  return file.starts_with("drivers/") || file.starts_with("common/") ||
         file.starts_with("custom/") || file == "metal_stdlib" || file == "entry point";
}

std::string_view line_at(std::string_view source, const Location& location) {
  for (Location here{"", 1}; !source.empty();) {
    const std::string_view line = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(line.size() + 1, source.size()));
    if (line.starts_with("#line") && read_marker(tokenize(line), here)) continue;
    if (here.line++ == location.line && here.file == location.file) return line;
  }
  return {};
}

size_t column_in(std::string_view line, const Location& location) {
  const std::vector<Token> tokens = tokenize(line);
  unsigned earlier = 0;
  for (const Token& token : tokens) {
    if (token.is(location.token) && earlier++ == location.occurrence)
      return token.text.data() - line.data();
  }
  return tokens.empty() ? 0 : tokens[0].space.size();
}

std::string excerpt(std::string_view line, unsigned number, size_t column) {
  constexpr size_t kMarginWidth = 5;
  std::string margin = to_text(number);
  margin.insert(0, kMarginWidth - std::min(margin.size(), kMarginWidth), ' ');
  std::string indent;
  for (const char c : line.substr(0, column)) {
    const bool continues_character = (c & 0xc0) == 0x80;
    if (!continues_character) indent += c == '\t' ? '\t' : ' ';
  }
  return concatenate(margin, " | ", line, "\n", std::string(margin.size(), ' '), " | ", indent,
                     "^");
}

}  // namespace planish::msl
