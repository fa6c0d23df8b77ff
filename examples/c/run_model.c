// Runs a model on .npy or .pb files, given in the model's order, and writes output_0.npy and so on.
//
//   run_model_c MODEL OUTPUT_FOLDER [INPUT_FILE...]
#include <sard/sard.h>
#include <stdio.h>
#include <stdlib.h>

static void check(SardStatus status) {
  if (status == SARD_OK) return;
  fprintf(stderr, "%s\n", sard_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  if (argc < 3) {
    fprintf(stderr, "usage: %s MODEL OUTPUT_FOLDER [INPUT_FILE...]\n", argv[0]);
    return 2;
  }
  SardSession* session;
  check(sard_session_load(argv[1], NULL, &session));
  const SardModelInfo* info = sard_session_info(session);

  // To use elements that are in memory already, see sard_tensor_borrow.
  const size_t input_count = (size_t)argc - 3;
  const size_t output_count = sard_model_output_count(info);
  SardValue** values = calloc(input_count + output_count, sizeof(SardValue*));
  if (!values) return 1;
  SardValue** outputs = values + input_count;
  for (size_t i = 0; i < input_count; i++) {
    check(sard_value_read(argv[3 + i], sard_model_input(info, i), &values[i]));
  }

  check(sard_session_run(session, NULL, (const SardValue* const*)values, input_count, outputs,
                         output_count));

  for (size_t i = 0; i < output_count; i++) {
    const SardPort* port = sard_model_output(info, i);
    const char* format = sard_value_kind(outputs[i]) == SARD_TENSOR ? "npy" : "pb";
    char path[4096];
    snprintf(path, sizeof(path), "%s/output_%zu.%s", argv[2], i, format);
    check(sard_value_write(path, port, outputs[i]));
    printf("%s: %s\n", sard_port_name(port), path);
  }

  for (size_t i = 0; i < input_count + output_count; i++) sard_value_release(values[i]);
  free(values);
  sard_session_release(session);
  return 0;
}
