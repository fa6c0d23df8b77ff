// `embed MODEL RUNS`
#include <onnxruntime_cxx_api.h>

#include <chrono>
#include <cstdio>
#include <numeric>

int main(int /*count*/, char** arguments) {
  const Ort::Env env;
  Ort::Session session(env, arguments[1], Ort::SessionOptions());
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const int64_t shape[] = {1, 16};
  std::vector<int64_t> columns[] = {std::vector<int64_t>(16), std::vector<int64_t>(16, 1),
                                    std::vector<int64_t>(16)};
  std::iota(columns[0].begin(), columns[0].end(), 2000);
  std::vector<Ort::Value> inputs;
  for (size_t at = 0; at < session.GetInputCount(); ++at)
    inputs.push_back(Ort::Value::CreateTensor(memory, columns[at].data(), 16, shape, 2));
  const char* const names[] = {"input_ids", "attention_mask", "token_type_ids",
                               "last_hidden_state"};
  const Ort::RunOptions options;
  const auto run = [&] {
    return session.Run(options, names, inputs.data(), inputs.size(), names + 3, 1);
  };
  const auto results = run();
  const int runs = std::stoi(arguments[2]);
  const auto start = std::chrono::steady_clock::now();
  for (int left = runs; left > 0; --left) run();
  std::printf(
      "%g\n",
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs);
  for (int at = 0; at < 16; ++at) std::printf("%g\n", results[0].GetTensorData<float>()[at]);
}
