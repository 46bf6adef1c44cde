#include "drivers/msl/compile_error.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "core/fail.h"

namespace planish::msl {
namespace {

constexpr auto kNone = std::string_view::npos;

struct Mention {
  Location location;
  size_t column = 0;  // from 1, in the adapted line; 0 if the compiler gave none
};

unsigned take_number(std::string_view& text) {
  unsigned number = 0;
  text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), number).ptr -
                     text.data());
  return number;
}

// Reads "source:3:9: ...", or NVRTC's "source(3): ..." and "... at line 3 of source".
std::optional<Mention> mention_in(std::string_view line) {
  for (const std::string_view file : {"source", "header"}) {
    constexpr std::string_view kAtLine = " at line ";
    if (const size_t at = line.rfind(kAtLine); at != kNone && line.ends_with(file)) {
      line.remove_prefix(at + kAtLine.size());
      return Mention{{file, take_number(line)}};
    }
    if (!line.starts_with(file) || line.find_first_of(":(") != file.size()) continue;
    line.remove_prefix(file.size() + 1);
    Mention mention{{file, take_number(line)}};
    if (mention.location.line == 0) return std::nullopt;
    line.remove_prefix(line.starts_with(':') ? 1 : 0);
    mention.column = take_number(line);
    return mention;
  }
  return std::nullopt;
}

// The error's own line, or else the innermost of the user's that led to it. GCC lists those
// before the error, and the others after it.
std::optional<Mention> users_line(std::span<const std::string_view> lines, size_t error) {
  if (std::optional<Mention> mention = mention_in(lines[error])) {
    // NVRTC gives no column, but repeats the line, indented by two, with a caret.
    const size_t caret = error + 2 < lines.size() ? lines[error + 2].find('^') : kNone;
    if (mention->column == 0 && caret != kNone) mention->column = caret - 1;
    return mention;
  }
  for (const std::string_view line : lines) {
    if (const auto mention = mention_in(line)) return mention;
  }
  return std::nullopt;
}

void replace_all(std::string& text, std::string_view old, std::string_view with) {
  for (size_t at = 0; (at = text.find(old, at)) != kNone; at += with.size())
    text.replace(at, old.size(), with);
}

// Spells the stand-in's types as Metal does.
std::string in_metals_words(std::string message) {
  for (const std::string_view quote : {"‘", "’"}) replace_all(message, quote, "'");
  for (const std::string_view scope : {"planish_shader::", "msl::"})
    replace_all(message, scope, "");
  // GCC's and Clang's other spelling of a type.
  for (const auto& [open, close] : {std::pair{" {aka ", "}"}, std::pair{" (aka '", "')"}}) {
    for (size_t at = 0; (at = message.find(open, at)) != kNone;) {
      const size_t end = message.find(close, at);
      message.erase(at, end == kNone ? kNone : end + std::strlen(close) - at);
    }
  }
  replace_all(message, "Float16<Format::half>", "half");
  replace_all(message, "Float16<Format::bfloat>", "bfloat");
  constexpr std::pair<std::string_view, std::string_view> kIntegers[] = {
      {"long unsigned int", "ulong"}, {"short unsigned int", "ushort"},
      {"unsigned int", "uint"},       {"unsigned long", "ulong"},
      {"unsigned short", "ushort"},   {"unsigned char", "uchar"},
      {"long int", "long"},           {"short int", "short"}};
  for (const auto& [spelled, name] : kIntegers) replace_all(message, spelled, name);
  for (const std::string_view type : {"bool", "char", "uchar", "short", "ushort", "int", "uint",
                                      "long", "ulong", "half", "bfloat", "float"}) {
    for (const int width : {2, 3, 4}) {
      for (const std::string_view end : {">", ", false>"})
        replace_all(message, concatenate("Vector<", type, ", ", width, end),
                    concatenate(type, width));
    }
  }
  return message;
}

// The compiler's column is one of the adapted line.
Location token_at(const Mention& mention, const Adapted& adapted) {
  const std::string_view line = line_at(adapted.program, mention.location);
  const std::vector<Token> tokens = tokenize(line);
  const std::vector<Location> locations = locate(tokens);
  for (size_t i = 0; i < tokens.size(); ++i) {
    const size_t end = tokens[i].text.data() + tokens[i].text.size() - line.data();
    if (end < mention.column && i + 1 < tokens.size()) continue;
    return {mention.location.file, mention.location.line, tokens[i].text, locations[i].occurrence};
  }
  return mention.location;
}

}  // namespace

std::optional<std::string> unmatched_brace(std::string_view source) {
  const std::vector<Token> tokens = tokenize(source);
  const std::vector<Location> locations = locate(tokens);
  std::string_view file = "source";
  int depth = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (depth != 0 && tokens[i].is("kernel") && locations[i].file == "signature") {
      file = "header";
      break;
    }
    if (tokens[i].directive == 0) depth += int{tokens[i].is("{")} - int{tokens[i].is("}")};
  }
  if (depth == 0 || locations.back().file != "source") return std::nullopt;
  return concatenate(file,
                     ": error: ", depth > 0 ? "a '{' is never closed" : "a '}' closes nothing");
}

std::string first_error(std::string_view output, const Adapted& adapted) {
  constexpr std::string_view kError = "error: ";
  std::vector<std::string_view> lines;
  for (std::string_view rest = output; !rest.empty();) {
    lines.push_back(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(std::min(lines.back().size() + 1, rest.size()));
  }
  const auto error = std::ranges::find_if(
      lines, [&](std::string_view line) { return line.find(kError) != kNone; });
  if (error == lines.end()) return std::string(output);
  if (!mention_in(*error)) {
    if (const auto message = unmatched_brace(*adapted.source)) return *message;
  }
  const std::optional<Mention> mention = users_line(lines, error - lines.begin());
  if (!mention) return in_metals_words(std::string(output));

  Location location = token_at(*mention, adapted);
  std::string message(error->substr(error->find(kError) + kError.size()));
  const auto refusal = std::ranges::find_if(adapted.refusals, [&](const Refusal& refusal) {
    return refusal.location.file == location.file && refusal.location.line == location.line;
  });
  if (refusal != adapted.refusals.end()) location = refusal->location;
  message = refusal != adapted.refusals.end() ? refusal->reason : in_metals_words(message);
  const std::string_view line = line_at(*adapted.source, location);
  const size_t column = column_in(line, location);
  return concatenate(location.file, ":", location.line, ":", column + 1, ": ", kError, message,
                     "\n", excerpt(line, location.line, column));
}

}  // namespace planish::msl
