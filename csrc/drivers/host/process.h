// Files and child processes, for running a compiler.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace planish::host {

std::optional<std::string> read_file(const std::filesystem::path& path);
[[nodiscard]] bool write_file(const std::filesystem::path& path, std::string_view contents);

// A new folder that only this user can enter, removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::filesystem::path path_of(std::string_view name) const { return path_ / name; }

  // Returns the file's path. Throws DeviceError if it cannot be written.
  std::filesystem::path add(std::string_view name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

struct Finished {
  bool succeeded;
  std::string output;  // with the errors, or why the program could not be started
};

// Runs a program found on PATH, without a shell. An interrupt kills it.
Finished run(std::vector<std::string> command);

}  // namespace planish::host
