/* The calls that allocate, in C that is also C++. The exit status says which check failed. */
#include <math.h>
#include <string.h>

#include "tiny_ica.h"

enum { SAMPLES = 512 };
static float mixed[2 * SAMPLES], at_once[2 * SAMPLES], in_steps[2 * SAMPLES];

static int is_square_wave(const float *source) {
    for (int t = 0; t < SAMPLES; t++)
        if (fabsf(fabsf(source[t]) - 1) > 0.1f) return 0;
    return 1;
}

int main(void) {
    for (int t = 0; t < SAMPLES; t++) {
        float square = t % 32 < 16 ? 1.0f : -1.0f, sawtooth = (float)(t % 23) / 11 - 1;
        mixed[t] = square + 0.6f * sawtooth;
        mixed[SAMPLES + t] = 0.4f * square - sawtooth;
    }

    tiny_error_t error =
        tiny_ica_separate_f32(mixed, 2, SAMPLES, 2, at_once, TINY_ICA_FASTICA, TINY_ICA_NONLINEARITY_TANH, 0, 0);
    if (error != TINY_OK || !(is_square_wave(at_once) || is_square_wave(at_once + SAMPLES))) return 1;

    tiny_ica_t ica;
    if (tiny_ica_init(&ica, 2, 3) != TINY_ERR_TOO_MANY_SOURCES || tiny_ica_init(&ica, 2, 2) != TINY_OK) return 2;
    if (tiny_ica_transform(&ica, mixed, SAMPLES, in_steps) != TINY_ERR_NOT_FITTED) return 3;
    if (tiny_ica_fit(&ica, mixed, SAMPLES, TINY_ICA_FASTICA, TINY_ICA_NONLINEARITY_TANH, 100, 1e-4f) != TINY_OK) return 4;
    if (tiny_ica_transform(&ica, mixed, SAMPLES, in_steps) != TINY_OK) return 5;
    if (memcmp(at_once, in_steps, sizeof at_once) != 0) return 6;

    const float *w = ica.unmixing_matrix;
    float first = w[0] * (mixed[0] - ica.mean[0]) + w[1] * (mixed[SAMPLES] - ica.mean[1]);
        float rebuilt = ica.mean[0] + ica.mixing_matrix[0] * in_steps[0] + ica.mixing_matrix[1] * in_steps[SAMPLES];
    if (fabsf(rebuilt - mixed[0]) > 1e-5f || ica.whitening_matrix == NULL) return 9;
    if (fabsf(first - in_steps[0]) > 1e-5f || tiny_ica_deinit(&ica) != TINY_OK) return 7;

    for (int obs = 1; obs <= TINY_ICA_MAX_OBS; obs++)
        for (int sources = 1; sources <= obs; sources += 7)
            if (TINY_ICA_WORKSPACE_SIZE(obs, sources) != tiny_ica_workspace_size(obs, sources)) return 8;
    return 0;
}
