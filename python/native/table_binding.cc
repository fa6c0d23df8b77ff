#include "table_binding.h"
#include "interruption.h"

#include "from_python.h"
#include "tables/table_inputs.h"
#include "tables/table_outputs.h"
#include "to_python.h"

namespace sard::python {
namespace {

std::vector<std::string> texts_from_python(nb::handle list) {
  std::vector<std::string> texts;
  for (const nb::handle text : list) texts.push_back(text_from_python(text));
  return texts;
}

template <class T>
nb::list list_of(const std::vector<T>& items) {
  nb::list list;
  for (const T& item : items) {
    if constexpr (std::is_same_v<T, std::string>) {
      list.append(to_python(item));
    } else {
      list.append(item);
    }
  }
  return list;
}

}  // namespace

nb::tuple plan_table(const Session& session, nb::handle header, nb::handle listed,
                     nb::handle spare) {
  tables::ColumnChoice choice = {.listed = texts_from_python(listed), .remedy = "`columns`"};
  for (const nb::handle position : spare) choice.spare.push_back(nb::cast<size_t>(position));
  const tables::InputPlan plan = tables::plan_inputs(session, texts_from_python(header), choice);
  nb::list inputs;
  for (const tables::TableInput& input : plan.inputs) {
    const Port& port = session.inputs()[input.port];
    inputs.append(nb::make_tuple(to_python(port.name),
                                 checked(reinterpret_cast<PyObject*>(new_dtype(port.element_type))),
                                 list_of(input.row_dims), list_of(input.columns)));
  }
  return nb::make_tuple(inputs, plan.single_rows, plan.by_position);
}

nb::list run_table(const Session& session, const nb::dict& feeds, nb::handle wanted, int64_t rows) {
  Lenders lenders;
  std::vector<Value> inputs(session.inputs().size());
  for (const auto [name, array] : feeds) {
    const size_t index = session.input_index(text_from_python(name));
    inputs[index] = from_python(array, session.inputs()[index], lenders);
  }
  const std::vector<std::string> names = texts_from_python(wanted);
  std::vector<Value> outputs;
  {
    const Unlocked unlocked;
    outputs = tables::run_for(session, inputs, names, &default_run_options());
  }
  nb::list blocks;
  for (const tables::OutputBlock& block :
       tables::output_blocks(session, outputs, names, rows, "`outputs`")) {
    blocks.append(nb::make_tuple(to_python(block.tensor), list_of(block.names)));
  }
  return blocks;
}

}  // namespace sard::python
