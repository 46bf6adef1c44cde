#include "drivers/host/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "core/fail.h"
#include "core/interrupt.h"
#include "drivers/host/library.h"

#ifdef __APPLE__
// On macOS only a program may name `environ`; a library has to ask for it.
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif

namespace planish::host {

namespace fs = std::filesystem;

std::optional<std::string> read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) return std::nullopt;
  std::ostringstream contents;
  contents << file.rdbuf();
  return std::move(contents).str();
}

bool write_file(const fs::path& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  return file.good();
}

TemporaryFolder::TemporaryFolder() {
  const std::string parent = environment("TMPDIR").value_or("/tmp");
  std::string name = parent + "/planish-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    fail<DeviceError>("planish", "cannot make a folder in ", parent, ": ", std::strerror(errno));
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::add(std::string_view name, std::string_view contents) const {
  fs::path path = path_of(name);
  if (!write_file(path, contents)) {
    fail<DeviceError>("planish", "cannot write ", path.string(), ": ", std::strerror(errno));
  }
  return path;
}

Finished run(std::vector<std::string> command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  // A file, since a pipe would stay open in any process that another thread forks meanwhile.
  const TemporaryFolder folder;
  const fs::path output = folder.path_of("output");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT,
                                   0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  // A group of its own, so that an interrupt can end the programs that it starts too.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return {false, command[0] + ": " + std::strerror(error)};

  int status = 0;
  try {
    wait_until([&] { return waitpid(child, &status, WNOHANG) != 0; });
  } catch (...) {
    kill(-child, SIGKILL);
    waitpid(child, &status, 0);
    throw;
  }
  return {status == 0, read_file(output).value_or("")};
}

}  // namespace planish::host
