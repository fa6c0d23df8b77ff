// Sard's model tools, which the `sard` command is made of. docs/toolbox.md describes what each does
// and what its report holds. The conventions are those of sard.h.
//
// A report is a tensor of one string, which is a JSON object. A model that has problems, differs or
// fails a test is no failure of the call: the report says so. `options` may always be NULL.
#ifndef SARD_TOOLS_H
#define SARD_TOOLS_H

#include <sard/sard.h>

#ifdef __cplusplus
extern "C" {
#endif

// Checking ----------------------------------------------------------------------------------------

// Every reason why the model would not load with these options.
SARD_API SardStatus sard_model_check(const char* path, const SardOptions* options,
                                     SardValue** report);

// Floats agree if |a - b| <= atol + rtol * |b|. The inputs are in the order of the first model's,
// as for sard_session_run.
SARD_API SardStatus sard_model_compare(const char* first_path, const SardOptions* first_options,
                                       const char* second_path, const SardOptions* second_options,
                                       const SardValue* const* inputs, size_t input_count,
                                       double rtol, double atol, SardValue** report);

// Runs the cases in or under a folder of ONNX's test data. A negative tolerance means the case's
// own, or else ONNX's.
SARD_API SardStatus sard_model_test(const char* folder, const SardOptions* options, double rtol,
                                    double atol, SardValue** report);

// Tidying -----------------------------------------------------------------------------------------

typedef struct SardTidyOptions SardTidyOptions;

SARD_API SardStatus sard_tidy_options_create(SardTidyOptions** options);
SARD_API void sard_tidy_options_release(SardTidyOptions* options);
SARD_API SardStatus sard_tidy_options_inline_functions(SardTidyOptions* options);
SARD_API SardStatus sard_tidy_options_fold_constants(SardTidyOptions* options);
// `dimension` is the name of an input's dimension, or "INPUT:AXIS".
SARD_API SardStatus sard_tidy_options_fix_dim(SardTidyOptions* options, const char* dimension,
                                              int64_t size);
SARD_API SardStatus sard_tidy_options_free_dim(SardTidyOptions* options, const char* dimension,
                                               const char* name);
// Cut the model at a value of its main graph. `type`, such as "float[batch,3,?]", may be NULL where
// it can be worked out.
SARD_API SardStatus sard_tidy_options_add_input(SardTidyOptions* options, const char* name,
                                                const char* type);
SARD_API SardStatus sard_tidy_options_add_output(SardTidyOptions* options, const char* name,
                                                 const char* type);

// Refuses to overwrite the model or its external data. Each file appears whole or not at all.
SARD_API SardStatus sard_model_tidy(const char* path, const char* output_path,
                                    const SardTidyOptions* options, SardValue** report);
SARD_API SardStatus sard_model_tidy_in_place(const char* path, const SardTidyOptions* options,
                                             SardValue** report);

// Viewing -----------------------------------------------------------------------------------------

typedef int32_t SardColoring;
enum { SARD_COLOR_BY_OPERATOR = 0, SARD_COLOR_BY_TIME = 1, SARD_COLOR_BY_PLACEMENT = 2 };

// Writes one HTML page. Only colouring by time runs the model, and needs inputs.
SARD_API SardStatus sard_model_view(const char* path, const char* page_path,
                                    const SardOptions* options, SardColoring coloring,
                                    const SardValue* const* inputs, size_t input_count,
                                    SardValue** report);

// The cache of prepared models --------------------------------------------------------------------

typedef int32_t SardCacheAction;
// Verifying reads every entry, and removes those that are damaged.
enum { SARD_CACHE_LIST = 0, SARD_CACHE_VERIFY = 1, SARD_CACHE_CLEAR = 2 };

// Acts on the cache that sessions with these options use.
SARD_API SardStatus sard_cache_manage(const SardOptions* options, SardCacheAction action,
                                      SardValue** report);

// Times the candidates of the model's GPU kernels for about `seconds`, checks each against the CPU,
// and keeps the winners in the options' cache folder. `announce`, unless it is NULL, is called
// before each trial. The inputs are as for sard_session_run.
SARD_API SardStatus sard_model_tune(const char* path, const SardOptions* options,
                                    const SardValue* const* inputs, size_t input_count,
                                    double seconds, void (*announce)(void* user_data, size_t trial),
                                    void* user_data, SardValue** report);

// Inputs ------------------------------------------------------------------------------------------

// What the nodes ask of each input: sizes of free dimensions, a limit of indices, and categories.
SARD_API SardStatus sard_model_input_demands(const char* path, const SardOptions* options,
                                             SardValue** report);

// From the bytes of a .npy file, such as a member of a .npz archive.
SARD_API SardStatus sard_tensor_parse_npy(const void* bytes, size_t size, SardValue** tensor);

typedef struct SardImageOptions SardImageOptions;

SARD_API SardStatus sard_image_options_create(SardImageOptions** options);
SARD_API void sard_image_options_release(SardImageOptions* options);
// By default the size is the input's, and where that is free, the image's.
SARD_API SardStatus sard_image_options_set_size(SardImageOptions* options, int64_t height,
                                                int64_t width);
// By default an image is scaled until it just covers that size, and its centre is cropped. These
// two scale it until its shorter side has this length, or else to the very size, without cropping.
SARD_API SardStatus sard_image_options_set_short_side(SardImageOptions* options, int64_t length);
SARD_API SardStatus sard_image_options_stretch(SardImageOptions* options);
SARD_API SardStatus sard_image_options_use_bgr(SardImageOptions* options);
// A float input gets (pixel / 255 - mean) / deviation. Both have three entries, in the channels'
// order; a grey image uses the first.
SARD_API SardStatus sard_image_options_normalize(SardImageOptions* options, const float* mean,
                                                 const float* deviation);

// Decodes an image into the type and layout of a model's input, as a batch of one.
SARD_API SardStatus sard_image_read(const char* path, const SardPort* input,
                                    const SardImageOptions* options, SardValue** tensor);

#ifdef __cplusplus
}
#endif

#endif  // SARD_TOOLS_H
