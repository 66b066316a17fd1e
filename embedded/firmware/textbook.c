/* Symmetric FastICA with tanh in plain loops, as Hyvarinen (1999) states it: centre, whiten a copy,
 * then repeat w <- E[z g(w.z)] - E[g'(w.z)] w for each row, and W <- (W W^T)^(-1/2) W. */
#include "textbook.h"

#include <math.h>
#include <string.h>

/* product = matrix * rows, where matrix is n by n and each row is `length` long. */
static void multiply(const float *matrix, const float *rows, int n, int length, float *product) {
    for (int i = 0; i < n; i++)
        for (int t = 0; t < length; t++) {
            float sum = 0;
            for (int j = 0; j < n; j++) sum += matrix[i * n + j] * rows[j * length + t];
            product[i * length + t] = sum;
        }
}

static void rotate(float *p, float *q, int n, int stride, float c, float s) {
    for (int k = 0; k < n * stride; k += stride) {
        float a = p[k], b = q[k];
        p[k] = c * a - s * b;
        q[k] = s * a + c * b;
    }
}

/* Jacobi's method: leaves the eigenvalues on the diagonal of a, and the eigenvectors in the rows of v. */
static void jacobi(float *a, float *v, int n) {
    for (int i = 0; i < n * n; i++) v[i] = i % (n + 1) == 0;
    for (int sweep = 0, turned = 1; turned && sweep < 30; sweep++) {
        turned = 0;
        for (int p = 0; p < n; p++)
            for (int q = p + 1; q < n; q++) {
                if (fabsf(a[p * n + q]) <= 1e-6f * sqrtf(fabsf(a[p * n + p] * a[q * n + q]))) continue;
                float theta = (a[q * n + q] - a[p * n + p]) / (2 * a[p * n + q]);
                float t = copysignf(1, theta) / (fabsf(theta) + sqrtf(theta * theta + 1));
                float c = 1 / sqrtf(t * t + 1);
                rotate(a + p, a + q, n, n, c, t * c);
                rotate(a + p * n, a + q * n, n, 1, c, t * c);
                rotate(v + p * n, v + q * n, n, 1, c, t * c);
                turned = 1;
            }
    }
}

/* result = (rows * rows^T / divisor)^(-1/2) * rows, with three n by n matrices of scratch. */
static void decorrelate(const float *rows, int n, int length, float divisor, float *result, float *scratch) {
    float *a = scratch, *v = a + n * n, *root = v + n * n;
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++) {
            float sum = 0;
            for (int t = 0; t < length; t++) sum += rows[i * length + t] * rows[j * length + t];
            a[i * n + j] = a[j * n + i] = sum / divisor;
        }
    jacobi(a, v, n);
    memset(root, 0, sizeof(float) * n * n);
    for (int k = 0; k < n; k++) {
        float scale = 1 / sqrtf(a[k * n + k]);
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++) root[i * n + j] += v[k * n + i] * scale * v[k * n + j];
    }
    multiply(root, rows, n, length, result);
}

int textbook_fastica(const float *mixed, int n, int samples, float *sources, float *workspace, int max_iter,
                     float tolerance) {
    float *z = workspace, *w = z + n * samples, *next = w + n * n, *scratch = next + n * n;
    for (int i = 0; i < n; i++) {
        float sum = 0;
        for (int t = 0; t < samples; t++) sum += mixed[i * samples + t];
        float mean = sum / samples;
        for (int t = 0; t < samples; t++) sources[i * samples + t] = mixed[i * samples + t] - mean;
    }
    decorrelate(sources, n, samples, samples, z, scratch);
    for (int i = 0; i < n * n; i++) w[i] = i % (n + 1) == 0;

    int iterations = 0;
    for (float change = 1; change >= tolerance && iterations < max_iter; iterations++) {
        for (int i = 0; i < n; i++) {
            float *row = next + i * n, slope = 0;
            memset(row, 0, sizeof(float) * n);
            for (int t = 0; t < samples; t++) {
                float y = 0;
                for (int j = 0; j < n; j++) y += w[i * n + j] * z[j * samples + t];
                float g = tanhf(y);
                slope += 1 - g * g;
                for (int j = 0; j < n; j++) row[j] += g * z[j * samples + t];
            }
            for (int j = 0; j < n; j++) row[j] = (row[j] - slope * w[i * n + j]) / samples;
        }
        /* The output is free until the end, and there are more samples than channels. */
        decorrelate(next, n, n, 1, sources, scratch);
        change = 0;
        for (int i = 0; i < n; i++) {
            float cosine = 0;
            for (int j = 0; j < n; j++) cosine += w[i * n + j] * sources[i * n + j];
            change = fmaxf(change, fabsf(1 - fabsf(cosine)));
        }
        memcpy(w, sources, sizeof(float) * n * n);
    }
    multiply(w, z, n, samples, sources);
    return iterations;
}
