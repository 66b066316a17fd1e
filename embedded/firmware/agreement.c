/* Firmware with no heap: separates each recording, and compares the sources with the desktop's. */
#include "board.h"
#include "recordings.h"
#include "tiny_ica.h"

/* In dB. An exported model differs from the desktop's only by rounding. */
enum { LEAST_FITTED = 60, LEAST_EXPORTED = 100 };

static float workspace[48 * 1024 / sizeof(float)];
static float sources[MAX_CHANNELS * MAX_SAMPLES];

/* How far `wanted` stands above its difference from `gain * found`, in whole dB. */
static int decibels(const float *wanted, const float *found, double gain, int samples) {
    double signal = 0, error = 0;
    for (int t = 0; t < samples; t++) {
        signal += (double)wanted[t] * wanted[t];
        error += (wanted[t] - gain * found[t]) * (wanted[t] - gain * found[t]);
    }
    int steps = 0;
    while (steps < 150 && (error *= 1.2589254) < signal) steps++;
    return steps;
}

/* The same for the best of the sources, each at its best gain. */
static int best_match(const float *wanted, int count, int samples) {
    int best = 0;
    for (const float *found = sources; found < sources + count * samples; found += samples) {
        double shared = 0, power = 0;
        for (int t = 0; t < samples; t++) {
            shared += (double)wanted[t] * found[t];
            power += (double)found[t] * found[t];
        }
        int match = decibels(wanted, found, shared / power, samples);
        if (match > best) best = match;
    }
    return best;
}

/* The agreement of the worst source, or 0 if a call fails. */
static int fitted(const struct recording *r, size_t workspace_size) {
    tiny_ica_t ica;
    if (tiny_ica_init_static(&ica, r->channels, r->channels, workspace, workspace_size) != TINY_OK ||
        tiny_ica_fit(&ica, r->mixed, r->samples, TINY_ICA_FASTICA, TINY_ICA_NONLINEARITY_TANH, 0, 0) != TINY_OK ||
        tiny_ica_transform(&ica, r->mixed, r->samples, sources) != TINY_OK || tiny_ica_deinit(&ica) != TINY_OK)
        return 0;
    int worst = 150;
    for (int i = 0; i < r->channels; i++) {
        int match = best_match(r->desktop + i * r->samples, r->channels, r->samples);
        if (match < worst) worst = match;
    }
    return worst;
}

/* An exported model must also keep the desktop's order, sign and level. */
static int exported(const struct recording *r) {
    r->exported(r->mixed, r->samples, sources);
    int worst = 150;
    for (int i = 0; i < r->channels; i++) {
        int match = decibels(r->desktop + i * r->samples, sources + i * r->samples, 1, r->samples);
        if (match < worst) worst = match;
    }
    return worst;
}

/* Prints a cell of the table, and returns whether it falls short. */
static int short_of(int least, int found) {
    print(" | ");
    print_number(found);
    print(found < least ? " dB: TOO LOW" : " dB");
    return found < least;
}

int main(void) {
    int failed = 0;
    print("| Recording | Fit, least workspace | Fit, 48 KB | Exported model |\n|---|---|---|---|\n");
    for (const struct recording *r = recordings; r->name; r++) {
        print("| ");
        print(r->name);
        failed |= short_of(LEAST_FITTED, fitted(r, TINY_ICA_WORKSPACE_SIZE(r->channels, r->channels)));
        failed |= short_of(LEAST_FITTED, fitted(r, sizeof workspace));
        failed |= short_of(LEAST_EXPORTED, exported(r));
        print(" |\n");
    }
    return failed;
}
