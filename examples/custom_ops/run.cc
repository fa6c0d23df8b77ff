// Runs make_model.py's model in Sard, with its operators as lambdas.
//
//   custom_ops_cpp MODEL
#include <cmath>
#include <iostream>
#include <sard/custom_op.hpp>

using sard::Input;
using sard::Output;

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  sard::Options options;
  sard::register_op(options, "test.customop", "CustomOpOne",
                    [](Input<float> x, Input<float> y, Output<float> sum) {
                      if (x.size() != y.size()) throw std::invalid_argument("sizes differ");
                      std::ranges::transform(x, y, sum.allocate(x.dims()).begin(), std::plus());
                    });
  sard::register_op(options, "test.customop", "CustomOpTwo",
                    [](Input<float> x, Output<int32_t> rounded) {
                      std::ranges::transform(x, rounded.allocate(x.dims()).begin(),
                                             [](float number) { return std::lround(number); });
                    });
  const sard::Session session(argv[1], options);

  const float x[] = {1, -1, 2, -2, 0.25F};
  const float y[] = {0.5F, -0.5F, 0.5F, -0.5F, 0};
  const auto results =
      session.run({{"x", sard::Value::borrow({5}, x)}, {"y", sard::Value::borrow({5}, y)}});
  for (const int32_t number : results[0].elements<int32_t>()) std::cout << number << "\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
