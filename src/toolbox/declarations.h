// The types and shapes that a document declares.
#pragma once

#include <map>

#include "ir/model.h"
#include "toolbox/names.h"

namespace sard::toolbox {

// A port serves as any value's name, type, shape and names of dimensions.
Port declared_port(const Proto& declaration);
Port port_of_tensor(const Proto& tensor);
Proto declaration_of(const Port& port);

// Of its inputs, outputs, hints and dense weights.
std::map<std::string, Port, std::less<>> declared_ports(const GraphDocument& graph);

// "float[batch, 3, ?]", and back. Parsing takes tensors only, and throws kInvalidArgument.
std::string type_text(const Port& port);
Port parse_type(std::string name, std::string_view text);

// Visits the dimensions of a declaration, those within sequences and optionals included.
void edit_dims(Proto& declaration, FunctionRef<void(int axis, Proto& dim)> edit);

}  // namespace sard::toolbox
