#include "drivers/host/library.h"

#include <dlfcn.h>

#include <cstdlib>

#include "core/fail.h"

namespace planish {
namespace {

std::vector<std::string> folders_of_packages;

}  // namespace

void set_package_folders(std::vector<std::string> folders) {
  folders_of_packages = std::move(folders);
}

namespace host {

Library::Library(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw DeviceError(dlerror());
}

Library::~Library() { dlclose(handle_); }

Library::Symbol Library::operator[](const char* name) const {
  const Symbol symbol = find(name);
  if (symbol.address == nullptr) fail<DeviceError>("planish", "a library lacks the symbol ", name);
  return symbol;
}

Library::Symbol Library::find(const char* name) const { return {dlsym(handle_, name)}; }

const std::vector<std::string>& package_folders() { return folders_of_packages; }

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace host
}  // namespace planish
