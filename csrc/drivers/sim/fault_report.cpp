#include "drivers/sim/fault_report.h"

#include "core/fail.h"

namespace planish::sim {
namespace {

using Kind = Fault::Kind;

struct Whereabouts {
  Dims group;
  Dims in_group;
  Dims in_grid;
};

Whereabouts whereabouts_of(const Deed& deed, const shader_abi::Geometry& geometry) {
  const shader_abi::Thread first = first_thread_of(deed.group, geometry);
  Whereabouts found;
  unsigned index = deed.thread;
  for (int axis = 0; axis < 3; ++axis) {
    const unsigned local = index % first.size[axis];
    found.group.push_back(first.group[axis]);
    found.in_group.push_back(local);
    found.in_grid.push_back(int64_t{first.group[axis]} * geometry.group_size[axis] + local);
    index /= first.size[axis];
  }
  return found;
}

std::string bounds_of(const Element& element) {
  if (element.first_index == 0)
    return concatenate("'", element.name, "' has ", element.count, " elements");
  return concatenate("the indices of '", element.name, "' run from ", element.first_index, " to ",
                     element.first_index + element.count - 1);
}

class Writer {
 public:
  Writer(const Fault& fault, const Launch& launch) : fault_(fault), launch_(launch) {}

  std::string sentence() const {
    const Deed& deed = fault_.deed;
    switch (fault_.kind) {
      case Kind::read_out_of_bounds:
      case Kind::write_out_of_bounds:
        return "out of bounds: " + access(deed) +
               (fault_.element ? ", but " + bounds_of(*fault_.element) : "");
      case Kind::race:
        return concatenate("race: ", access(*fault_.rival), ", and ", access(deed), ". ",
                           advice_on_race());
      case Kind::uninitialised:
        return concatenate("uninitialised threadgroup memory: ", access(deed),
                           ", which nothing has written yet. Is a barrier missing, so that this "
                           "read races with the write?");
      case Kind::uneven_barrier: return uneven_barrier();
      case Kind::misaligned:
        return concatenate("misaligned: ", access(deed), " as ", fault_.bytes,
                           " bytes, from an address that is no multiple of that");
      case Kind::read_only:
        return concatenate(access(deed), ", but '", fault_.element->name, "' is read-only");
      case Kind::division: return action(deed, "divides an integer by zero");
      case Kind::crash:
        return action(deed, "crashed") + ": it followed a stray pointer, or ran out of stack" +
               (launch_.module.mode == Mode::checked ? "" : ". Device 'sim' can say more");
      case Kind::endless:
        return "endless loop: " + action(deed, "was still running") +
               " when its group ran out of time (PLANISH_SIM_SECONDS)";
    }
    return "";
  }

  // The lines of each side, innermost first.
  std::string excerpts() const {
    std::string own = excerpts_of(fault_.deed);
    const std::string rivals = fault_.rival ? excerpts_of(*fault_.rival) : "";
    if (rivals == own) return own;
    return fault_.kind == Kind::race ? rivals + own : own + rivals;
  }

 private:
  std::vector<msl::Location> locations_of(const Deed& deed) const {
    std::vector<msl::Location> locations;
    for (const unsigned site : deed.sites) {
      const msl::Location location = launch_.module.location_of(site);
      if (location.line != 0) locations.push_back(location);
    }
    return locations;
  }

  std::string place(const Deed& deed) const {
    std::string text;
    for (const msl::Location& location : locations_of(deed)) {
      text += concatenate(text.empty() ? " on" : ", called from", " line ", location.line, " of ",
                          location.file);
    }
    return text.empty() && deed.line != 0 ? concatenate(" on line ", deed.line) : text;
  }

  std::string action(const Deed& deed, std::string_view what) const {
    const Whereabouts thread = whereabouts_of(deed, launch_.geometry);
    return concatenate("thread ", thread.in_grid, " of the grid, in group ", thread.group, ", ",
                       what, place(deed));
  }

  std::string access(const Deed& deed) const {
    const std::optional<Element>& element = fault_.element;
    return action(deed, concatenate(deed.writes ? "writes " : "reads ",
                                    element ? concatenate(element->name, "[", element->index, "]")
                                            : "memory that is in no buffer"));
  }

  std::string advice_on_race() const {
    if (fault_.deed.group != fault_.rival->group) return "Nothing orders one group with another";
    return concatenate("They need a threadgroup_barrier(mem_flags::",
                       fault_.element->is_threadgroup ? "mem_threadgroup" : "mem_device",
                       ") between them");
  }

  std::string uneven_barrier() const {
    const Deed& other = *fault_.rival;
    const Whereabouts waiting = whereabouts_of(fault_.deed, launch_.geometry);
    const std::string instead = other.line == 0 ? "has returned"
                                : place(other) != place(fault_.deed)
                                    ? "waits at the one" + place(other)
                                    : "reached that line by another branch, or in another turn of "
                                      "a loop";
    return concatenate("only some threads reach the barrier", place(fault_.deed), ": in group ",
                       waiting.group, ", thread ", waiting.in_group, " waits there, but thread ",
                       whereabouts_of(other, launch_.geometry).in_group, " ", instead);
  }

  // The site of a statement is its first word. The memory's name, or the division, says more.
  size_t caret_column(std::string_view line, const msl::Location& location) const {
    const size_t column = msl::column_in(line, location);
    const std::string_view rest = line.substr(column, line.find(';', column) - column);
    const std::vector<msl::Token> tokens = msl::tokenize(rest);
    const bool is_subscript = tokens.size() > 1 && tokens[1].is("[");
    for (const msl::Token& token : tokens) {
      const bool is_culprit = fault_.kind == Kind::division ? token.is_any({"/", "%", "/=", "%="})
                                                            : fault_.element && !is_subscript &&
                                                                  token.is(fault_.element->name);
      if (is_culprit) return token.text.data() - line.data();
    }
    return column;
  }

  std::string excerpts_of(const Deed& deed) const {
    std::string text;
    for (const msl::Location& location : locations_of(deed)) {
      const std::string_view line = msl::line_at(*launch_.module.source, location);
      const size_t column =
          text.empty() ? caret_column(line, location) : msl::column_in(line, location);
      text += "\n" + msl::excerpt(line, location.line, column);
    }
    return text;
  }

  const Fault& fault_;
  const Launch& launch_;
};

}  // namespace

std::string describe(const Fault& fault, const Launch& launch) {
  const Writer writer(fault, launch);
  return writer.sentence() + writer.excerpts();
}

KernelFault report_on(const FaultLog::Entry& entry, const Launch& launch) {
  const Fault& fault = entry.fault;
  KernelFault report{.kind = std::string(name_of(fault.kind)),
                     .buffer = fault.element ? fault.element->name : "",
                     .report = describe(fault, launch),
                     .is_allowed = entry.is_allowed};
  for (const std::optional<Deed>& deed : {fault.rival, std::optional(fault.deed)}) {
    if (!deed || deed->sites.empty()) continue;
    const msl::Location location = launch.module.location_of(deed->sites[0]);
    if (location.line == 0) continue;
    report.place +=
        concatenate(report.place.empty() ? "" : ", ", location.file, ":", location.line);
  }
  if (!fault.is_fatal) {
    report.report += concatenate(
        "\n  ", entry.count > 1 ? concatenate("It happened ", entry.count, " times. ") : "",
        "To allow it, set PLANISH_ALLOW=", launch.module.entry.name, ":", report.kind,
        report.buffer.empty() ? "" : ":", report.buffer);
  }
  return report;
}

}  // namespace planish::sim
