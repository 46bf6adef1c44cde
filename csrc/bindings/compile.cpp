// What planish.compile is made of: tracers, programs and their streams.
#include "planish/compile.h"

#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <forward_list>

#include "bindings/boundary.h"
#include "bindings/dtypes.h"
#include "bindings/indexing.h"
#include "bindings/module.h"
#include "graph/compiled.h"
#include "graph/stream.h"
#include "graph/tracer.h"

namespace planish::bindings {
namespace {

using graph::Id;
using graph::Tracer;
using nb::handle;

struct Inputs {
  Inputs(handle values, std::string_view argument) {
    for (const handle value : values) {
      const Input& input = kept.emplace_front(Name{"compile", argument}, value);
      if (data == nullptr || (input.gives_array() && !data->gives_array())) data = &input;
      arrays.push_back(input.array());
    }
  }

  std::forward_list<Input> kept;
  std::vector<Array> arrays;
  const Input* data = nullptr;  // whose kind the results have
};

nb::list to_results(const Destination& destination, bool gives_array, std::vector<Array> arrays) {
  nb::list results;
  for (Array& array : arrays) {
    results.append(results.size() == 0 ? destination.finish(std::move(array))
                   : gives_array       ? nb::cast(std::move(array))
                                       : to_numpy(array));
  }
  return results;
}

Spec to_spec(handle pair) {
  return {to_dims({"compile", "shape"}, pair[0]), to_dtype({"compile", "dtype"}, pair[1])};
}

std::vector<Spec> to_specs(handle pairs) {
  std::vector<Spec> specs;
  for (const handle pair : pairs) specs.push_back(to_spec(pair));
  return specs;
}

Tracer& tracer_of(const Array& placeholder) {
  if (!is_traced(placeholder)) fail<TypeError>("compile", "not a placeholder");
  return static_cast<Tracer&>(*static_cast<Recorder*>(placeholder.storage().owner.get()));
}

std::string users_place() {
  const nb::gil_scoped_acquire acquire;
  return nb::cast<std::string>(nb::module_::import_("planish._placeholders").attr("users_place")());
}

// A view or a length, by its name. The operands are Arrays or integers.
Array record(std::string_view name, handle operands) {
  std::vector<Array> arrays;
  for (const handle operand : operands) {
    arrays.push_back(nb::isinstance<Array>(operand) ? nb::cast<Array>(operand)
                                                    : to_length({name, "length"}, operand));
  }
  const auto* view = std::ranges::find(View::kKinds, name, &Choice<View::Kind>::name);
  if (view != std::end(View::kKinds))
    return record_view(view->value, arrays.at(0), std::span(arrays).subspan(1));
  return execute(graph::Length(name), std::array<const Array*, 2>{&arrays.at(0), &arrays.at(1)},
                 {});
}

// An operand is a slice whose start is its number, since no keyword takes a slice.
nb::object to_python(const Keyword::Value& value) {
  const std::any* held = &value.held;
  if (const auto* flag = std::any_cast<bool>(held)) return nb::bool_(*flag);
  if (const auto* integer = std::any_cast<int64_t>(held)) return nb::int_(*integer);
  if (const auto* number = std::any_cast<double>(held)) return nb::float_(*number);
  if (const auto* text = std::any_cast<std::string>(held)) return nb::cast(*text);
  if (const auto* dims = std::any_cast<Dims>(held)) return to_tuple(*dims);
  if (const auto* dtype = std::any_cast<DType>(held)) return nb::cast(name_of(*dtype));
  if (const auto* array = std::any_cast<Array>(held)) return nb::cast(*array, nb::rv_policy::copy);
  if (const auto* operand = std::any_cast<Keyword::Operand>(held)) {
    return nb::slice(nb::int_(operand->index), nb::none(), nb::none());
  }
  const auto* tuple = std::any_cast<Keyword::Tuple>(held);
  if (tuple == nullptr) return nb::none();
  nb::list items;
  for (const Keyword::Value& item : *tuple) items.append(to_python(item));
  return nb::tuple(items);
}

nb::list to_list(const std::vector<Id>& ids) {
  nb::list list;
  for (const Id id : ids) list.append(id == graph::kAbsent ? nb::none() : nb::cast(id));
  return list;
}

// The traced graph in plain values. planish._recipes documents them.
nb::dict recipe_of(const graph::Compiled& compiled) {
  const graph::Graph& graph = compiled.graph;
  nb::dict constants;
  for (size_t id = 0; id < graph.constants.size(); ++id) {
    if (graph.constants[id])
      constants[nb::int_(id)] = nb::cast(*graph.constants[id], nb::rv_policy::copy);
  }
  nb::list steps;
  for (const graph::Node& node : graph.nodes) {
    nb::dict keywords;
    for (const Keyword& keyword : node.operation->keywords())
      keywords[nb::cast(keyword.name)] = to_python(keyword.value);
    steps.append(nb::make_tuple(node.operation->name, keywords, to_list(node.inputs),
                                to_list(node.outputs), node.place));
  }
  nb::list guards;
  for (const graph::Guard& guard : graph.guards)
    guards.append(nb::make_tuple(guard.length, guard.value));

  nb::dict recipe;
  recipe["inputs"] = to_list(graph.inputs);
  recipe["constants"] = constants;
  recipe["steps"] = steps;
  recipe["guards"] = guards;
  recipe["outputs"] = to_list(graph.outputs);
  recipe["device"] = graph.device ? nb::cast(name_of(*graph.device)) : nb::none();
  return recipe;
}

struct BoundProgram {
  // None if the program does not take such inputs.
  nb::object call(handle values, handle out, handle device) const {
    const Inputs inputs(values, "input");
    const Destination destination("compile", *inputs.data, out, device);
    std::optional<std::vector<Array>> results =
        without_gil([&]() -> std::optional<std::vector<Array>> {
          if (!compiled->takes(inputs.arrays, destination.placement().device)) return std::nullopt;
          return Program(compiled)(inputs.arrays, destination.placement());
        });
    if (!results) return nb::none();
    return to_results(destination, inputs.data->gives_array(), std::move(*results));
  }

  std::string explain(handle values, handle device) const {
    const Inputs inputs(values, "input");
    const Placement placement{.device = to_device("compile", device)};
    return without_gil([&] { return Program(compiled).explain(inputs.arrays, placement); });
  }

  std::shared_ptr<const graph::Compiled> compiled;
};

// As StreamState, for any number of results.
struct BoundStream {
  nb::tuple call(handle chunk, handle out, handle device) const {
    const Input data({"stream", "chunk"}, chunk);
    const Destination destination("stream", data, out, device);
    BoundStream next{stream, data.gives_array()};
    std::vector<Array> results =
        without_gil([&] { return next.stream(data.array(), destination.placement()); });
    return nb::make_tuple(to_results(destination, next.gives_array, std::move(results)),
                          std::move(next));
  }

  nb::list flush() const {
    ProgramStream ending = stream;
    const Placement placement{.result_device =
                                  gives_array ? std::nullopt : std::optional(Device::cpu)};
    nb::list results;
    for (Array& tail : without_gil([&] { return ending.flush(placement); })) {
      results.append(gives_array ? nb::cast(std::move(tail)) : to_numpy(tail));
    }
    return results;
  }

  ProgramStream stream;
  bool gives_array = false;
};

}  // namespace

void bind_compile(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<BoundStream>(module, "ProgramStream")
      .def("call", &BoundStream::call, any, any, any)
      .def("flush", &BoundStream::flush);
  nb::class_<BoundProgram>(module, "Program")
      .def("call", &BoundProgram::call, any, any, any)
      .def("explain", &BoundProgram::explain, any, any)
      .def("check", [](const BoundProgram& self,
                       handle specs) { self.compiled->shapes_for(to_specs(specs)); })
      .def("stream", [](const BoundProgram& self,
                        int axis) { return BoundStream{Program(self.compiled).stream(axis)}; })
      .def("recipe", [](const BoundProgram& self) { return recipe_of(*self.compiled); });

  struct BoundTracer {
    std::shared_ptr<Tracer> tracer = std::make_shared<Tracer>(users_place);
  };
  nb::class_<BoundTracer>(module, "Tracer")
      .def(nb::init<>())
      .def("add_input", [](const BoundTracer& self,
                           handle spec) { return self.tracer->add_input(to_spec(spec)); })
      .def("finish", [](const BoundTracer& self, handle outputs) {
        graph::Graph graph = self.tracer->finish(Inputs(outputs, "result").arrays);
        return BoundProgram{
            std::make_shared<graph::Compiled>(std::move(graph), self.tracer->input_specs())};
      });
  module.def("spec_of", [](handle value) {
    const Input input({"compile", "input"}, value);
    return nb::make_tuple(to_tuple(input.array().shape()), name_of(input.array().dtype()));
  });
  module.def("record", record);
  module.def("length_value",
             [](const Array& length) { return tracer_of(length).value_of(length); });
  module.def("fix_length", [](const Array& length) { return tracer_of(length).fix(length); });
  module.attr("LONG_SIGNAL") = graph::kLongSignal;
}

}  // namespace planish::bindings
