// Metal source as tokens that can be edited one by one and joined again with every line in place.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace planish::msl {

// How text that is put into a shader names the internals of the stand-in library.
inline constexpr std::string_view kInternal = " ::planish_shader::msl::";

struct Token {
  enum class Kind { word, number, quoted, punctuation };

  Kind kind;
  std::string_view space;  // the blanks and comments before it
  std::string_view text;   // as written
  std::string edited;      // what `join` writes
  int directive;           // 0 in ordinary code, else the same number throughout one # line

  bool is_word() const { return kind == Kind::word; }
  bool is(std::string_view other) const { return text == other; }
  bool is_any(std::initializer_list<std::string_view> others) const;
};

// The tokens point into `source`.
std::vector<Token> tokenize(std::string_view source);
std::string join(const std::vector<Token>& tokens);

// A run of tokens. Reading outside it gives an empty token, so that patterns need no range checks.
class Tokens {
 public:
  Tokens() = default;
  explicit Tokens(std::vector<Token*> tokens) : tokens_(std::move(tokens)) {}

  size_t size() const { return tokens_.size(); }
  const Token& operator[](size_t i) const;
  Tokens slice(size_t begin, size_t end) const;

  // Each of these gives size() when it finds nothing.
  size_t find(std::string_view text, size_t from = 0) const;
  size_t find_outside_brackets(std::initializer_list<std::string_view> texts,
                               size_t from = 0) const;
  size_t closing(size_t opening) const;

  bool contains(std::string_view text) const { return find(text) < size(); }
  bool starts_attribute(size_t i) const { return (*this)[i].is("[") && (*this)[i + 1].is("["); }
  // The tokens between the parentheses of [[name(...)]]; none if there is no such attribute.
  Tokens attribute_argument(std::string_view name) const;

  // The edited text, on one line.
  std::string spelling() const;
  void replace(size_t i, std::string text) const;
  void wrap(std::string_view before, std::string_view after) const;
  void erase() const;

 private:
  std::vector<Token*> tokens_;
};

// The code outside directives, then each directive.
std::vector<Tokens> code_and_directives(std::vector<Token>& tokens);

// The declarations at program scope, those in namespaces included.
std::vector<Tokens> declarations(const Tokens& code);

}  // namespace planish::msl
