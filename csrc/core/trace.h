// How operations report to this thread's traces. Each costs a nanosecond or two when there is none.
#pragma once

#include <string_view>

#include "planish/device.h"

namespace planish {

// One record lasts as long as this object. An operation that another one calls adds to the record
// of the outer one.
class CallRecord {
 public:
  CallRecord(std::string_view operation, Device device);
  ~CallRecord();
  CallRecord(const CallRecord&) = delete;
  CallRecord& operator=(const CallRecord&) = delete;

 private:
  bool traced_;
};

// While it lives, the work on this thread is left out of the record.
class Untraced {
 public:
  Untraced();
  ~Untraced();
  Untraced(const Untraced&) = delete;
  Untraced& operator=(const Untraced&) = delete;

 private:
  int depth_;
};

// Call these on the thread that made the CallRecord.
void trace_algorithm(std::string_view name);
void trace_dispatch(std::string_view entry_point);

}  // namespace planish
