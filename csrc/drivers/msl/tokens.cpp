#include "drivers/msl/tokens.h"

#include <algorithm>
#include <array>

namespace planish::msl {
namespace {

const Token kNone{Token::Kind::punctuation, "", "", "", 0};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_word_character(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}

// The length of the blanks and comments that `text` starts with, and whether they end a line.
std::pair<size_t, bool> measure_space(std::string_view text) {
  size_t length = 0;
  bool ends_line = false;
  while (length < text.size()) {
    const std::string_view rest = text.substr(length);
    if (rest.starts_with("//")) {
      length += std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      length += std::min(rest.find("*/", 2), rest.size() - 2) + 2;
    } else if (rest.starts_with("\\\n") || rest.starts_with("\\\r\n")) {
      length += rest.find('\n') + 1;
    } else if (std::string_view(" \t\r\n\f\v").find(rest[0]) != std::string_view::npos) {
      ends_line |= rest[0] == '\n';
      ++length;
    } else {
      break;
    }
  }
  return {length, ends_line};
}

size_t measure_number(std::string_view text) {
  size_t length = 1;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool after_exponent =
        std::string_view("eEpP").find(text[length - 1]) != std::string_view::npos;
    const bool exponent_sign = (c == '+' || c == '-') && after_exponent;
    if (!is_word_character(c) && c != '.' && c != '\'' && !exponent_sign) break;
  }
  return length;
}

size_t measure_quoted(std::string_view text) {
  size_t length = 1;
  while (length < text.size() && text[length] != '\n') {
    if (text[length] == text[0]) return length + 1;
    length += text[length] == '\\' ? 2 : 1;
  }
  return std::min(length, text.size());
}

std::pair<Token::Kind, size_t> measure_token(std::string_view text) {
  if (is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1]))) {
    return {Token::Kind::number, measure_number(text)};
  }
  if (is_word_character(text[0])) {
    return {Token::Kind::word, std::ranges::find_if_not(text, is_word_character) - text.begin()};
  }
  if (text[0] == '"' || text[0] == '\'') return {Token::Kind::quoted, measure_quoted(text)};
  constexpr std::array<std::string_view, 19> kPairs = {"::", "->", "==", "!=", "<=", ">=", "+=",
                                                       "-=", "*=", "/=", "&&", "<<", "||", "++",
                                                       "--", "%=", "&=", "|=", "^="};
  const bool is_pair = std::ranges::find(kPairs, text.substr(0, 2)) != kPairs.end();
  return {Token::Kind::punctuation, is_pair ? 2 : 1};
}

}  // namespace

bool Token::is_any(std::initializer_list<std::string_view> others) const {
  return std::ranges::find(others, text) != others.end();
}

std::vector<Token> tokenize(std::string_view source) {
  std::vector<Token> tokens;
  int directives = 0;
  int directive = 0;
  while (true) {
    const auto [space, ends_line] = measure_space(source);
    if (space == source.size()) return tokens;
    const auto [kind, length] = measure_token(source.substr(space));
    const std::string_view text = source.substr(space, length);
    if (ends_line || tokens.empty()) directive = text == "#" ? ++directives : 0;
    tokens.push_back({kind, source.substr(0, space), text, std::string(text), directive});
    source.remove_prefix(space + length);
  }
}

std::string join(const std::vector<Token>& tokens) {
  std::string text;
  for (const Token& token : tokens) text.append(token.space).append(token.edited);
  return text + "\n";
}

const Token& Tokens::operator[](size_t i) const { return i < size() ? *tokens_[i] : kNone; }

Tokens Tokens::slice(size_t begin, size_t end) const {
  end = std::min(end, size());
  const auto part = std::span(tokens_).first(end).subspan(std::min(begin, end));
  return Tokens({part.begin(), part.end()});
}

size_t Tokens::find(std::string_view text, size_t from) const {
  while (from < size() && !tokens_[from]->is(text)) ++from;
  return std::min(from, size());
}

size_t Tokens::find_outside_brackets(std::initializer_list<std::string_view> texts,
                                     size_t from) const {
  for (size_t i = from; i < size(); ++i) {
    if (tokens_[i]->is_any(texts)) return i;
    if (tokens_[i]->is_any({"(", "[", "{", "<"})) i = closing(i);
  }
  return size();
}

size_t Tokens::closing(size_t opening) const {
  // Inside other brackets, < and > may be comparisons.
  const bool angled = (*this)[opening].is("<");
  int depth = 0;
  int angles = 0;
  for (size_t i = opening; i < size(); ++i) {
    const Token& token = *tokens_[i];
    if (token.kind != Token::Kind::punctuation) continue;
    depth += int{token.is_any({"(", "[", "{"})} - int{token.is_any({")", "]", "}"})};
    if (angled && depth == 0) angles += int{token.is("<")} - int{token.is(">")};
    if (depth == 0 && angles == 0) return i;
    if (depth < 0 || (depth == 0 && token.is(";"))) return opening;  // it was a comparison
  }
  return size();
}

Tokens Tokens::attribute_argument(std::string_view name) const {
  for (size_t i = 0; i < size(); ++i) {
    if (!starts_attribute(i)) continue;
    const size_t at = find(name, i);
    if (at < closing(i) && (*this)[at + 1].is("(")) return slice(at + 2, closing(at + 1));
  }
  return {};
}

std::string Tokens::spelling() const {
  std::string text;
  for (const Token* token : tokens_) {
    if (!text.empty() && !token->space.empty()) text += ' ';
    text += token->edited;
  }
  return text;
}

void Tokens::replace(size_t i, std::string text) const {
  if (i < size()) tokens_[i]->edited = std::move(text);
}

void Tokens::wrap(std::string_view before, std::string_view after) const {
  if (tokens_.empty()) return;
  tokens_.front()->edited.insert(0, before);
  tokens_.back()->edited.append(after);
}

void Tokens::erase() const {
  for (Token* token : tokens_) token->edited.clear();
}

std::vector<Tokens> code_and_directives(std::vector<Token>& tokens) {
  std::vector<std::vector<Token*>> runs(1);
  for (Token& token : tokens) {
    const auto run = static_cast<size_t>(token.directive);
    runs.resize(std::max(runs.size(), run + 1));
    runs[run].push_back(&token);
  }
  return {runs.begin(), runs.end()};
}

std::vector<Tokens> declarations(const Tokens& code) {
  // No body runs past this. If its brackets do not balance, it is for the compiler to say so.
  const size_t attribute = code.find("host_name");
  const size_t first_instantiation =
      attribute < code.size() && attribute >= 3 ? attribute - 3 : code.size();

  std::vector<Tokens> found;
  size_t begin = 0;
  for (size_t i = 0; i < code.size(); ++i) {
    const bool opens_namespace =
        code[i].is("{") && (code[i - 1].is("namespace") || code[i - 2].is("namespace"));
    if (opens_namespace || code[i].is("}")) {
      begin = i + 1;
      continue;
    }
    if (code[i].is_any({"(", "[", "{"})) {
      i = i < first_instantiation ? std::min(code.closing(i), first_instantiation - 1)
                                  : code.closing(i);
    }
    if (code[i].is(";") || (code[i].is("}") && !code[i + 1].is_any({";", ","})) ||
        i + 1 == first_instantiation) {
      found.push_back(code.slice(begin, i + 1));
      begin = i + 1;
    }
  }
  return found;
}

}  // namespace planish::msl
