/* FastICA for microcontrollers and hosts. The manual is docs/embedded.md.
 *
 * Signals are row-major: signals[i * num_samples + j] is sample j of signal i. Input is never
 * copied or changed. Sources have zero mean and unit variance, in no set order or sign.
 * Separate models share nothing, and one fitted model can transform on several threads at once.
 */
#ifndef TINY_ICA_H
#define TINY_ICA_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TINY_ICA_MAX_OBS 1024

/* What every call returns. */
enum {
    TINY_ICA_OK = 0,
    TINY_ICA_ERR_NULL_POINTER = 1,
    TINY_ICA_ERR_INVALID_SIZE = 2,     /* A count is out of range. A fit needs num_samples > num_obs. */
    TINY_ICA_ERR_TOO_MANY_SOURCES = 3, /* num_sources > num_obs. */
    TINY_ICA_ERR_SHORT_WORKSPACE = 4,
    TINY_ICA_ERR_MISALIGNED = 5,       /* The workspace, or another pointer, is not aligned for its type. */
    TINY_ICA_ERR_NOT_FINITE = 6,       /* A sample is NaN or infinite, or large enough to overflow. */
    TINY_ICA_ERR_RANK_LOSS = 7,        /* Flat or dependent channels leave fewer signals than num_sources. */
    TINY_ICA_ERR_NOT_FITTED = 8,
    TINY_ICA_ERR_NOT_CONVERGED = 9,    /* max_iter ran out. The last estimate is kept, and can be used. */
    TINY_ICA_ERR_NO_MEMORY = 10,       /* malloc failed. */
    TINY_ICA_ERR_INVALID_ARG = 11,     /* An unknown algorithm or nonlinearity, or a NaN tolerance. */
    TINY_ICA_ERR_NOT_INITIALIZED = 12,
    TINY_ICA_ERR_OVERLAP = 13          /* The input, the output and the workspace must be apart. */
};

/* The same under shorter names, unless an earlier header has its own tiny_error_t and TINY_OK. Its
 * codes are not ours, so compare with the names above. If its TINY_OK is no macro, define
 * TINY_ICA_NO_SHORT_NAMES. */
#if !defined(TINY_OK) && !defined(TINY_ICA_NO_SHORT_NAMES)
typedef int tiny_error_t;
enum {
    TINY_OK = TINY_ICA_OK,
    TINY_ERR_NULL_POINTER = TINY_ICA_ERR_NULL_POINTER,
    TINY_ERR_INVALID_SIZE = TINY_ICA_ERR_INVALID_SIZE,
    TINY_ERR_TOO_MANY_SOURCES = TINY_ICA_ERR_TOO_MANY_SOURCES,
    TINY_ERR_SHORT_WORKSPACE = TINY_ICA_ERR_SHORT_WORKSPACE,
    TINY_ERR_MISALIGNED = TINY_ICA_ERR_MISALIGNED,
    TINY_ERR_NOT_FINITE = TINY_ICA_ERR_NOT_FINITE,
    TINY_ERR_RANK_LOSS = TINY_ICA_ERR_RANK_LOSS,
    TINY_ERR_NOT_FITTED = TINY_ICA_ERR_NOT_FITTED,
    TINY_ERR_NOT_CONVERGED = TINY_ICA_ERR_NOT_CONVERGED,
    TINY_ERR_NO_MEMORY = TINY_ICA_ERR_NO_MEMORY,
    TINY_ERR_INVALID_ARG = TINY_ICA_ERR_INVALID_ARG,
    TINY_ERR_NOT_INITIALIZED = TINY_ICA_ERR_NOT_INITIALIZED,
    TINY_ERR_OVERLAP = TINY_ICA_ERR_OVERLAP
};
#endif

typedef enum { TINY_ICA_FASTICA = 0 } tiny_ica_algorithm_t;

typedef enum {
    TINY_ICA_NONLINEARITY_TANH = 0, /* tanh(u): near the best for most sources. Use it if unsure. */
    TINY_ICA_NONLINEARITY_EXP = 1,  /* u exp(-u^2 / 2): best for super-Gaussian (spiky) sources. */
    TINY_ICA_NONLINEARITY_CUBE = 2  /* u^3: best for sub-Gaussian (flat) sources, poor for spiky ones. */
} tiny_ica_nonlinearity_t;

/* A model: sources = unmixing_matrix * (signals - mean). Read its fields, but do not write them. */
typedef struct {
    int num_obs;
    int num_sources;
    int iterations;               /* Those of the last fit. */
    const float *mean;            /* num_obs values. NULL until fitted. */
    const float *unmixing_matrix; /* num_sources rows of num_obs, whitening included. NULL until fitted. */
    const float *mixing_matrix;   /* num_obs rows of num_sources: each source's share in a signal. Likewise. */
    const float *whitening_matrix; /* num_sources rows of num_obs, which give white outputs. Likewise. */
    void *state[20];              /* Private. */
} tiny_ica_t;

/* Init, fit, transform and deinit in one call. It allocates with malloc.
 * separated_sources is also filled on TINY_ERR_NOT_CONVERGED. */
tiny_error_t tiny_ica_separate_f32(const float *mixed_signals, int num_obs, int num_samples, int num_sources,
                                   float *separated_sources, tiny_ica_algorithm_t algorithm,
                                   tiny_ica_nonlinearity_t nonlinearity, int max_iter, float tolerance);

/* Prepares a model, with a workspace from malloc. With fewer sources than observations, a fit keeps
 * the strongest principal components of the standardised signals. */
tiny_error_t tiny_ica_init(tiny_ica_t *ica, int num_obs, int num_sources);

/* The least bytes of workspace, whatever the number of samples, as a constant expression. */
#define TINY_ICA_WORKSPACE_SIZE(num_obs, num_sources) \
    (sizeof(float) * (size_t)((num_obs) * (3 * (num_obs) + (num_sources) + 37) + (num_sources) * (3 * (num_sources) + 35)))

/* The same at run time, or 0 if no model has that shape. */
size_t tiny_ica_workspace_size(int num_obs, int num_sources);

/* Prepares a model with no heap. workspace is aligned for float, and belongs to the model until
 * tiny_ica_deinit. Up to 2 KB more than the least for each observation and source speeds up a fit. */
tiny_error_t tiny_ica_init_static(tiny_ica_t *ica, int num_obs, int num_sources, void *workspace,
                                  size_t workspace_size);

/* Learns the model from num_obs rows of num_samples. max_iter <= 0 means 100, and tolerance <= 0
 * means 1e-4. A fit has converged if no source's last step has 1 - cos above the tolerance; while
 * iterations remain, it goes on to a hundredth of that.
 * TINY_ERR_RANK_LOSS leaves the model unfitted. A refused argument or sample leaves it as it was. */
tiny_error_t tiny_ica_fit(tiny_ica_t *ica, const float *mixed_signals, int num_samples,
                          tiny_ica_algorithm_t algorithm, tiny_ica_nonlinearity_t nonlinearity, int max_iter,
                          float tolerance);

/* Fills num_sources rows of num_samples, which can be as few as 1.
 * On TINY_ERR_NOT_FINITE, only the outputs at the times of the bad samples are spoiled. */
tiny_error_t tiny_ica_transform(const tiny_ica_t *ica, const float *mixed_signals, int num_samples,
                                float *separated_sources);

/* Frees what tiny_ica_init allocated. It is harmless after a failed init, or a second time. */
tiny_error_t tiny_ica_deinit(tiny_ica_t *ica);

#ifdef __cplusplus
}
#endif

#endif
