#include "core/fork.h"

#include <pthread.h>

#include "core/never_destroyed.h"

namespace planish {
namespace {

constinit NeverDestroyed<std::mutex> first_use;
constinit NeverDestroyed<std::mutex> tables;
constinit int generation = 0;

void before_fork() {
  first_use.value.lock();
  tables.value.lock();
}

void after_fork() {
  tables.value.unlock();
  first_use.value.unlock();
}

void after_fork_in_child() {
  ++generation;
  after_fork();
}

// At load time, since a fork could interrupt a lazy registration.
[[maybe_unused]] const int registered =
    pthread_atfork(before_fork, after_fork, after_fork_in_child);

}  // namespace

std::mutex& tables_mutex() { return tables.value; }

std::mutex& first_use_mutex() { return first_use.value; }

int fork_generation() { return generation; }

}  // namespace planish
