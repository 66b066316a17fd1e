/* The baseline that the library is measured against. It is no part of the library. */
#ifndef TEXTBOOK_H
#define TEXTBOOK_H

#define TEXTBOOK_WORKSPACE_LENGTH(n, samples) ((n) * ((samples) + 5 * (n)))

/* Separates n rows of samples into as many sources, and returns the iterations taken. */
int textbook_fastica(const float *mixed, int n, int samples, float *sources, float *workspace, int max_iter,
                     float tolerance);

#endif
