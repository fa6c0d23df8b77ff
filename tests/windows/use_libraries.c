// usage: use_libraries MODEL CACHE PLUGIN. It has no manifest, so its code page is not UTF-8.
// Loads the model, whose one input is two floats, through onnxruntime.dll and through sard.dll.
#include <windows.h>
// It needs windows.h.
#include <onnxruntime_c_api.h>
#include <sard/sard.h>
#include <stdio.h>

static const OrtApi* api;

static void check_ort(OrtStatus* status) {
  if (status) exit(puts(api->GetErrorMessage(status)) + 1);
}

static void check_sard(SardStatus status) {
  if (status) exit(puts(sard_last_error()) + 1);
}

static const char* utf8(const wchar_t* wide) {
  char* text = malloc(4096);
  WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, 4096, NULL, NULL);
  return text;
}

static float x[] = {1, 2};
static const int64_t dims[] = {2};

static void through_ort(const wchar_t* model) {
  OrtEnv* env;
  OrtSessionOptions* options;
  OrtSession* session;
  OrtMemoryInfo* memory;
  OrtValue *input, *output = NULL;
  const char *input_name = "x", *output_name = "y";
  float* y;
  api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  check_ort(api->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "test", &env));
  check_ort(api->CreateSessionOptions(&options));
  check_ort(api->CreateSession(env, model, options, &session));
  check_ort(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
  check_ort(api->CreateTensorWithDataAsOrtValue(memory, x, sizeof(x), dims, 1,
                                                ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
  check_ort(api->Run(session, NULL, &input_name, (const OrtValue* const*)&input, 1, &output_name, 1,
                     &output));
  check_ort(api->GetTensorMutableData(output, (void**)&y));
  printf("%g %g\n", y[0], y[1]);
}

static void through_sard(const char* model, const char* cache, const char* plugin) {
  SardOptions* options;
  SardSession* session;
  SardValue *input, *output;
  check_sard(sard_options_create(&options));
  check_sard(sard_options_set_cache_folder(options, cache));
  check_sard(sard_session_load(model, options, &session));
  check_sard(sard_options_load_plugin(options, plugin));
  check_sard(sard_tensor_borrow(SARD_FLOAT, dims, 1, x, &input));
  check_sard(sard_session_run(session, NULL, (const SardValue* const*)&input, 1, &output, 1));
  const float* y = sard_tensor_data(output);
  printf("%g %g\n", y[0], y[1]);
}

int wmain(int count, wchar_t** arguments) {
  if (count != 4 || GetACP() == CP_UTF8) return 2;
  through_ort(arguments[1]);
  through_sard(utf8(arguments[1]), utf8(arguments[2]), utf8(arguments[3]));
  return 0;
}
