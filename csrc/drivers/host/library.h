// Shared libraries that are loaded at run time.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace planish::host {

class Library {
 public:
  // Throws DeviceError with the loader's reason.
  explicit Library(const std::string& path);
  ~Library();
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  // Converts to any pointer, so that a member's declaration is the only place its type is spelled.
  struct Symbol {
    void* address;
    template <class T>
    operator T*() const {
      return reinterpret_cast<T*>(address);
    }
  };

  // Throws DeviceError if there is no such symbol.
  Symbol operator[](const char* name) const;

  // Null if there is no such symbol.
  Symbol find(const char* name) const;

 private:
  void* handle_;
};

// As given to set_package_folders.
const std::vector<std::string>& package_folders();

// An environment variable, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

}  // namespace planish::host
