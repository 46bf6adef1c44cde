#include "core/profile_file.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "core/fail.h"

namespace planish {
namespace {

namespace fs = std::filesystem;

// Shows that a file was not cut short.
constexpr std::string_view kEnding = "end\n";

// Empty if the user has no home.
fs::path path_of(const std::string& name) {
  const auto from = [&](const char* variable, const fs::path& below) {
    const char* folder = std::getenv(variable);
    return folder != nullptr && *folder != '\0' ? folder / below / name : fs::path();
  };
  fs::path path = from("PLANISH_CONFIG_DIR", "");
  if (path.empty()) path = from("XDG_CONFIG_HOME", "planish");
  return path.empty() ? from("HOME", ".config/planish") : path;
}

}  // namespace

std::string ProfileFile::read(const std::function<void(NamedValues)>& use) const {
  const fs::path path = path_of(name);
  const std::ifstream file(path);
  if (!file) return "";
  std::ostringstream contents;
  contents << file.rdbuf();
  const std::string text = contents.str();
  try {
    if (!text.ends_with(kEnding)) fail<ValueError>("profile", "it is damaged");
    if (!text.starts_with(heading + "\n"))
      fail<ValueError>("profile", "it is for another ", subject, " or version");
    use(parse_values(text.substr(heading.size(), text.size() - heading.size() - kEnding.size())));
    return "";
  } catch (const ValueError& error) {
    return concatenate("planish: ignoring ", path.string(), " (", error.what(),
                       "). Run 'planish tune' again, or delete it.");
  }
}

std::string ProfileFile::write(const NamedValues& values) const {
  const fs::path path = path_of(name);
  if (path.empty()) fail<ValueError>("profile", "set HOME or PLANISH_CONFIG_DIR to store it");
  // Other processes see the old file or the new one, whole.
  const std::string draft = concatenate(path.string(), ".", getpid());
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  std::ofstream file(draft);
  file.imbue(std::locale::classic());
  file.precision(12);
  file << heading << '\n';
  for (const auto& [key, value] : values) file << key << ' ' << value << '\n';
  file << kEnding;
  file.close();
  if (file) fs::rename(draft, path, error);
  if (file && !error) return path.string();
  fs::remove(draft, error);
  fail<ValueError>("profile", "cannot write ", path.string());
}

NamedValues parse_values(std::string_view text) {
  std::istringstream words{std::string(text)};
  words.imbue(std::locale::classic());
  NamedValues values;
  for (std::string name; words >> name;) {
    if (!(words >> values[name])) fail<ValueError>("profile", "it is damaged");
  }
  return values;
}

double take_value(NamedValues& values, const char* name, double least, double most) {
  const auto entry = values.extract(name);
  if (entry.empty()) fail<ValueError>("profile", "'", name, "' is missing");
  const double value = entry.mapped();
  if (value >= least && value <= most) return value;
  fail<ValueError>("profile", "'", name, "' must be from ", least, " to ", most, ", got ", value);
}

void check_all_taken(const NamedValues& values) {
  if (!values.empty()) fail<ValueError>("profile", "'", values.begin()->first, "' is unknown");
}

}  // namespace planish
