// Runs make_model.py's model in Sard, with the operators of ops.c linked into the program.
//
//   custom_ops_c MODEL
#include <sard/plugin.h>
#include <stdio.h>
#include <stdlib.h>

static void check(SardStatus status) {
  if (status == SARD_OK) return;
  fprintf(stderr, "%s\n", sard_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  SardOptions* options;
  SardSession* session;
  check(sard_options_create(&options));
  check(sard_options_register_ops(options, sard_plugin()));
  check(sard_session_load(argv[1], options, &session));

  const float x[] = {1, -1, 2, -2, 0.25F}, y[] = {0.5F, -0.5F, 0.5F, -0.5F, 0};
  const int64_t size = 5;
  SardValue *first, *second, *result;
  check(sard_tensor_borrow(SARD_FLOAT, &size, 1, x, &first));
  check(sard_tensor_borrow(SARD_FLOAT, &size, 1, y, &second));
  const SardValue* inputs[] = {first, second};
  check(sard_session_run(session, NULL, inputs, 2, &result, 1));

  const int32_t* rounded = sard_tensor_data(result);
  for (size_t i = 0; i < sard_tensor_size(result); i++) printf("%d\n", rounded[i]);

  sard_value_release(result);
  sard_value_release(second);
  sard_value_release(first);
  sard_session_release(session);
  sard_options_release(options);
  return 0;
}
