// `survey LIBRARY CYCLES` prints what it sees through ONNX Runtime's C++ header, in its last cycle.
#include <dlfcn.h>
#include <onnxruntime_cxx_api.h>

#include <cstdio>
#include <fstream>
#include <future>
#include <iostream>
#include <sstream>

namespace {

std::ostringstream seen;
const char* const kInputs[] = {"x", "y"};
const char* const kOutputs[] = {"sum", "sign"};

template <class T>
std::ostream& operator<<(std::ostream& to, const std::vector<T>& items) {
  for (const T& item : items) to << item << ',';
  return to;
}

template <class... Items>
void show(const Items&... items) {
  ((seen << items << ' '), ...) << '\n';
}

void show_value(const Ort::Value& value) {
  Ort::AllocatorWithDefaultOptions allocator;
  if (!value.IsTensor()) {
    show("container", value.GetTypeInfo().GetONNXType(), value.GetCount());
    for (size_t at = 0; at < value.GetCount(); ++at)
      show_value(value.GetValue(static_cast<int>(at), allocator));
    return;
  }
  const auto info = value.GetTensorTypeAndShapeInfo();
  if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
    return show(info.GetShape(),
                std::vector(value.GetTensorData<float>(),
                            value.GetTensorData<float>() + info.GetElementCount()));
  std::string text(value.GetStringTensorDataLength(), ' ');
  std::vector<size_t> offsets(info.GetElementCount());
  value.GetStringTensorContent(text.data(), text.size(), offsets.data(), offsets.size());
  show(info.GetShape(), text, offsets);
}

template <class Call>
void show_failure(const char* what, const Call& call, bool shows_code = true) {
  try {
    call();
    show(what, "works");
  } catch (const Ort::Exception& error) {
    show(what, "fails", shows_code ? error.GetOrtErrorCode() : 0);
  }
}

Ort::Value tensor_of(std::vector<float>& numbers, std::vector<int64_t> shape) {
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(memory, numbers.data(), numbers.size(), shape.data(),
                                  shape.size());
}

void describe(const Ort::Session& session) {
  Ort::AllocatorWithDefaultOptions allocator;
  show(session.GetInputCount(), session.GetOutputCount(), session.GetOverridableInitializerCount());
  show(session.GetInputNameAllocated(1, allocator).get(),
       session.GetOverridableInitializerNameAllocated(0, allocator).get());
  const Ort::TypeInfo type = session.GetInputTypeInfo(0);
  std::vector<const char*> names(2);
  type.GetTensorTypeAndShapeInfo().GetSymbolicDimensions(names.data(), 2);
  show(type.GetONNXType(), type.GetTensorTypeAndShapeInfo().GetShape(), names);
  const Ort::ModelMetadata metadata = session.GetModelMetadata();
  show(metadata.GetProducerNameAllocated(allocator).get(),
       metadata.GetCustomMetadataMapKeysAllocated(allocator)[0].get(),
       metadata.LookupCustomMetadataMapAllocated("labels", allocator).get(),
       !metadata.LookupCustomMetadataMapAllocated("absent", allocator));
  show_failure(
      "a name out of range", [&] { session.GetInputNameAllocated(2, allocator); }, false);
}

void run_in_each_way(Ort::Session& session) {
  std::vector<float> x = {1, 2, 3, -4, 5, 6};
  std::vector<float> sums(6);
  const Ort::Value inputs[] = {tensor_of(x, {2, 3}), tensor_of(x, {2, 3})};
  Ort::RunOptions options;
  for (const Ort::Value& result : session.Run(options, kInputs, inputs, 2, kOutputs, 2))
    show_value(result);
  Ort::Value outputs[] = {tensor_of(sums, {2, 3}), Ort::Value(nullptr)};
  session.Run(options, kInputs, inputs, 2, kOutputs, outputs, 2);
  show(sums, outputs[1].At<float>({1, 0}));

  Ort::IoBinding binding(session);
  for (const char* name : kInputs) binding.BindInput(name, tensor_of(x, {2, 3}));
  binding.BindOutput("sum", outputs[0]);
  binding.BindOutput("sign", Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault));
  x[0] = -7;
  session.Run(options, binding);
  show(sums, binding.GetOutputNames());
  show_value(binding.GetOutputValues()[1]);

  std::promise<bool> done;
  Ort::Value later(nullptr);
  const auto finish = [](void* promise, OrtValue**, size_t count, OrtStatus* status) {
    static_cast<std::promise<bool>*>(promise)->set_value(count == 1 && Ort::Status(status).IsOK());
  };
  session.RunAsync(options, kInputs, inputs, 2, kOutputs, &later, 1, finish, &done);
  show(done.get_future().get());
  show_value(later);

  show_failure("an unknown output", [&] { session.Run(options, kInputs, inputs, 2, kInputs, 1); });
  show_failure(
      "strings of floats", [&] { inputs[0].GetStringTensorDataLength(); }, false);
  show_failure(
      "parts of a tensor", [&] { inputs[0].GetCount(); }, false);
  show_failure("too few elements", [&] { tensor_of(x, {3, 3}); });
  options.SetTerminate();
  show_failure("a terminated run", [&] { session.Run(options, kInputs, inputs, 2, kOutputs, 1); });
}

void load_with_options(const Ort::Env& env) {
  std::ifstream file("affine.onnx", std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  std::vector<float> weights = {10, 20, 30};
  const Ort::Value replacement = tensor_of(weights, {3});
  Ort::SessionOptions options;
  options.AddInitializer("w", replacement)
      .AddConfigEntry("some.key", "value")
      .EnableProfiling("trace");
  Ort::ThrowOnError(Ort::GetApi().AddFreeDimensionOverrideByName(options, "batch", 1));
  show(options.Clone().GetConfigEntry("some.key"), options.HasConfigEntry("other"));
  Ort::Session session(env, bytes.data(), bytes.size(), options);
  const Ort::Value inputs[] = {tensor_of(weights, {1, 3}), tensor_of(weights, {1, 3})};
  show_value(session.Run({}, kInputs, inputs, 2, kOutputs, 1)[0]);
  show(std::remove(session.EndProfilingAllocated(Ort::AllocatorWithDefaultOptions()).get()));
  show_failure("an absent file", [&] { Ort::Session(env, "absent.onnx", Ort::SessionOptions()); });
  show_failure("no model", [&] { Ort::Session(env, "nonsense", 8, Ort::SessionOptions()); });
}

void pass_containers(const Ort::Env& env) {
  Ort::Session session(env, "containers.onnx", Ort::SessionOptions());
  const Ort::TypeInfo map =
      session.GetOutputTypeInfo(1).GetSequenceTypeInfo().GetSequenceElementType();
  show(map.GetONNXType(), map.GetMapTypeInfo().GetMapKeyType(),
       map.GetMapTypeInfo().GetMapValueType().GetTensorTypeAndShapeInfo().GetElementType());
  std::vector<float> x = {0.25, 0.75};
  std::vector<Ort::Value> items;
  items.push_back(tensor_of(x, {2}));
  const Ort::Value inputs[] = {Ort::Value::CreateSequence(items), tensor_of(x, {1, 2})};
  const char* const names[] = {"list", "x", "longer", "maps"};
  for (const Ort::Value& result : session.Run({}, names, inputs, 2, names + 2, 2))
    show_value(result);
}

void use_custom_operators(const Ort::Env& env) {
  Ort::SessionOptions options;
  options.RegisterCustomOpsLibrary("./operators.so");
  Ort::Session session(env, "custom.onnx", options);
  const int64_t two = 2;
  std::vector<float> x = {1.5, 2};
  Ort::Value inputs[] = {Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), &two, 1,
                                                  ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING),
                         tensor_of(x, {2})};
  const char* const names[] = {"text", "x", "loud", "y"};
  show_failure(
      "an operator", [&] { session.Run({}, names, inputs, 2, names + 2, 2); }, false);
  inputs[0].FillStringTensor(names, 2);
  for (const Ort::Value& result : session.Run({}, names, inputs, 2, names + 2, 2))
    show_value(result);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  void* library = dlopen(arguments[1], RTLD_NOW);
  if (library == nullptr) return std::puts(dlerror()), 1;
  Ort::InitApi(
      reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"))()->GetApi(
          ORT_API_VERSION));
  for (int cycles = std::stoi(arguments[2]); cycles > 0; --cycles) {
    seen.str("");
    const Ort::Env env(ORT_LOGGING_LEVEL_FATAL);
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(2);
    Ort::Session session(env, "affine.onnx", options);
    show(Ort::GetAvailableProviders().back());
    describe(session);
    run_in_each_way(session);
    load_with_options(env);
    pass_containers(env);
    use_custom_operators(env);
  }
  std::cout << seen.str();
}
