// Runs make_model.py's model in ONNX Runtime, with the operators of ops.c linked into the program.
//
//   cc -DSARD_FOR_ORT -Iinclude -I<ORT's headers> run_in_ort.c ops.c -lonnxruntime -lm
//   ./a.out MODEL
#include <sard/plugin.h>

static const OrtApi* ort;

static void check(OrtStatus* status) {
  if (!status) return;
  fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  ort = OrtGetApiBase()->GetApi(16);
  OrtEnv* environment;
  OrtSessionOptions* options;
  OrtSession* session;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "example", &environment));
  check(ort->CreateSessionOptions(&options));
  check(sard_add_to_ort(options, OrtGetApiBase(), sard_plugin()));
  check(ort->CreateSession(environment, argv[1], options, &session));

  float numbers[2][5] = {{1, -1, 2, -2, 0.25F}, {0.5F, -0.5F, 0.5F, -0.5F, 0}};
  const int64_t size = 5;
  OrtMemoryInfo* memory;
  OrtValue *inputs[2], *result = NULL;
  check(ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
  for (int i = 0; i < 2; i++) {
    check(ort->CreateTensorWithDataAsOrtValue(memory, numbers[i], sizeof(numbers[i]), &size, 1,
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &inputs[i]));
  }
  const char *input_names[] = {"x", "y"}, *output_name = "rounded";
  check(ort->Run(session, NULL, input_names, (const OrtValue* const*)inputs, 2, &output_name, 1,
                 &result));

  void* rounded;
  check(ort->GetTensorMutableData(result, &rounded));
  for (int i = 0; i < size; i++) printf("%d\n", ((const int32_t*)rounded)[i]);

  ort->ReleaseValue(result);
  for (int i = 0; i < 2; i++) ort->ReleaseValue(inputs[i]);
  ort->ReleaseMemoryInfo(memory);
  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  ort->ReleaseEnv(environment);
  return 0;
}
