/* Mixtures and what the desktop made of them. embedded/run generates their definitions. */
#ifndef RECORDINGS_H
#define RECORDINGS_H

enum { MAX_CHANNELS = 8, MAX_SAMPLES = 4096 };

struct recording {
    const char *name;
    int channels, samples;
    const float *mixed;
    const float *desktop; /* The sources of `ica separate --method fastica`. */
    void (*exported)(const float *mixed, int num_samples, float *sources); /* From `ica export`. */
};

/* Ends with an entry that has no name. */
extern const struct recording recordings[];

#endif
