#include "test_models.h"

#include <protozero/pbf_writer.hpp>

// The field numbers are those of onnx.proto.
namespace sard::testing {
namespace {

using Writer = protozero::pbf_writer;

void add(Writer& out, int field, int64_t number) { out.add_int64(field, number); }
void add(Writer& out, int field, float number) { out.add_float(field, number); }
void add(Writer& out, int field, const std::string& text) { out.add_string(field, text); }

template <class T>
void add(Writer& out, int field, const std::vector<T>& list) {
  for (const T& item : list) add(out, field, item);
}

void add_node(Writer& graph, const TestNode& node) {
  Writer out(graph, 1);
  add(out, 1, node.inputs);
  add(out, 2, node.outputs);
  add(out, 3, node.outputs[0]);
  add(out, 4, node.op);
  add(out, 7, node.domain);
  for (const auto& [name, value] : node.attributes) {
    constexpr int kKinds[] = {2, 1, 3, 7, 6, 8};
    const int kind = kKinds[value.index()];
    Writer attribute(out, 5);
    add(attribute, 1, name);
    attribute.add_int32(20, kind);
    std::visit([&](const auto& content) { add(attribute, kind + 1, content); }, value);
  }
}

void add_port(Writer& graph, int field, const TestPort& port) {
  Writer out(graph, field);
  add(out, 1, port.name);
  if (port.type == SARD_UNDEFINED) return;
  Writer type(out, 2);
  Writer tensor_type(type, 1);
  tensor_type.add_int32(1, port.type);
  Writer shape(tensor_type, 2);  // An empty message is left out.
  for (const int64_t size : port.dims) {
    Writer dim(shape, 1);
    size >= 0 ? dim.add_int64(1, size) : dim.add_string(2, "n");
  }
}

void add_opset(Writer& model, const std::string& domain, int version) {
  Writer out(model, 8);
  add(out, 1, domain);
  out.add_int64(2, version);
}

}  // namespace

std::string TestModel::bytes() const {
  std::string content;
  Writer model(content);
  model.add_int64(1, 10);
  add_opset(model, "", 21);
  add_opset(model, "test", test_opset);
  {
    Writer graph(model, 7);
    for (const TestNode& node : nodes) add_node(graph, node);
    for (const TestPort& port : inputs) add_port(graph, 11, port);
    for (const TestPort& port : outputs) add_port(graph, 12, port);
  }
  return content;
}

Session TestModel::load(const Options& options) const {
  const std::string content = bytes();
  return Session(std::as_bytes(std::span(content)), options);
}

::testing::AssertionResult fails(const std::function<void()>& action, SardStatus status,
                                 std::string_view text) {
  try {
    action();
  } catch (const Error& error) {
    if (error.status() == status &&
        std::string_view(error.what()).find(text) != std::string_view::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "status " << error.status() << ": " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace sard::testing
