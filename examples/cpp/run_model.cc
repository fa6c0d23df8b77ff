// Runs a model on .npy or .pb files, given in the model's order, and writes output_0.npy and so on.
//
//   run_model_cpp MODEL OUTPUT_FOLDER [INPUT_FILE...]
#include <iostream>
#include <sard/sard.hpp>

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::cerr << "usage: " << argv[0] << " MODEL OUTPUT_FOLDER [INPUT_FILE...]\n";
    return 2;
  }
  const sard::Session session(argv[1]);

  // To use elements that are in memory already, see sard::Value::borrow.
  std::vector<sard::Value> inputs;
  for (const char* path : std::span(argv + 3, argv + argc)) {
    inputs.push_back(sard::Value::read(path, &session.inputs().at(inputs.size())));
  }

  const std::vector<sard::Value> outputs = session.run(inputs);

  for (size_t i = 0; i < outputs.size(); ++i) {
    const sard::Port& port = session.outputs()[i];
    const char* format = outputs[i].kind() == SARD_TENSOR ? ".npy" : ".pb";
    const std::string path = std::string(argv[2]) + "/output_" + std::to_string(i) + format;
    outputs[i].write(path, &port);
    std::cout << port.name << ": " << path << "\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
