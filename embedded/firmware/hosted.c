/* The header after a project's own error codes. It need only compile. */
typedef int tiny_error_t;
#define TINY_OK 0
#define TINY_ERR_INVALID_ARG 0x102

#include "tiny_ica.h"

int is_refused(tiny_ica_t *ica) { return tiny_ica_init(ica, 2, 3) == TINY_ICA_ERR_TOO_MANY_SOURCES; }
