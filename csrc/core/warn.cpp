#include "core/warn.h"

#include <atomic>
#include <cstdio>

#include "planish/device.h"

namespace planish {
namespace {

std::atomic<void (*)(const std::string&)> warning_handler = nullptr;

}  // namespace

void set_warning_handler(void (*handler)(const std::string& message)) { warning_handler = handler; }

void warn(const std::string& message) {
  if (const auto handler = warning_handler.load()) return handler(message);
  std::fprintf(stderr, "%s\n", message.c_str());
}

}  // namespace planish
