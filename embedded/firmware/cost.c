/* Counts the instructions and the stack that a separation takes on the Cortex-M4, beside the
 * textbook loop's. Run with `-icount shift=0`, which makes each instruction take a nanosecond. */
#include <stdint.h>

#include "board.h"
#include "recordings.h"
#include "textbook.h"
#include "tiny_ica.h"

#define SYSTICK ((volatile uint32_t *)0xE000E010)
enum { CONTROL, RELOAD, COUNTER };
enum { TICK_MASK = 0xFFFFFF, INSTRUCTIONS_A_TICK = 40 /* At 25 MHz. */ };
enum { PAINT = 0x5EA51DE5, PAINTED_WORDS = 4096 };
enum { MAX_STACK = 2048, MAX_WORKSPACE = 4096 };

static float workspace[TEXTBOOK_WORKSPACE_LENGTH(MAX_CHANNELS, MAX_SAMPLES)];
static float sources[MAX_CHANNELS * MAX_SAMPLES];

/* A separation, which returns the iterations that it took. */
typedef int separation(const struct recording *r, int max_iter, float tolerance);

static int library(const struct recording *r, int max_iter, float tolerance) {
    tiny_ica_t ica;
    tiny_ica_init_static(&ica, r->channels, r->channels, workspace, tiny_ica_workspace_size(r->channels, r->channels));
    tiny_ica_fit(&ica, r->mixed, r->samples, TINY_ICA_FASTICA, TINY_ICA_NONLINEARITY_TANH, max_iter, tolerance);
    if (tiny_ica_transform(&ica, r->mixed, r->samples, sources) != TINY_OK) board_exit(1);
    return ica.iterations;
}

static int textbook(const struct recording *r, int max_iter, float tolerance) {
    return textbook_fastica(r->mixed, r->channels, r->samples, sources, workspace, max_iter, tolerance);
}

struct cost {
    uint32_t instructions, iterations, stack;
};

static __attribute__((noinline)) struct cost measure(separation *run, const struct recording *r, int max_iter,
                                                     float tolerance) {
    volatile uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    volatile uint32_t *deepest = top - PAINTED_WORDS;
    for (volatile uint32_t *word = deepest; word < top; word++) *word = PAINT;

    uint32_t before = SYSTICK[COUNTER];
    int iterations = run(r, max_iter, tolerance);
    uint32_t ticks = (before - SYSTICK[COUNTER]) & TICK_MASK;

    while (*deepest == PAINT) deepest++;
    return (struct cost){ticks * INSTRUCTIONS_A_TICK, iterations, (top - deepest) * sizeof *top};
}

static void cell(unsigned long number) {
    print(" | ");
    print_number(number);
}

/* Prints a row of the table, and returns the deepest stack. */
static uint32_t row(const char *name, separation *run, const struct recording *r, size_t workspace_size) {
    /* No fit meets this tolerance so soon, so the two runs differ only by iterations. */
    struct cost one = measure(run, r, 1, 1e-20f), two = measure(run, r, 2, 1e-20f);
    struct cost whole = measure(run, r, 100, 1e-4f);
    print("| ");
    print(r->name);
    print(" | ");
    print(name);
    cell((two.instructions - one.instructions) / r->samples);
    cell(whole.iterations);
    cell(whole.instructions / r->samples);
    cell(workspace_size);
    cell(whole.stack);
    print(" |\n");
    return whole.stack;
}

int main(void) {
    SYSTICK[RELOAD] = TICK_MASK;
    SYSTICK[CONTROL] = 5; /* On, at the processor's clock. */
    int failed = tiny_ica_workspace_size(8, 8) > MAX_WORKSPACE;
    print("| Recording | Code | Instructions a sample an iteration | Iterations | Instructions a sample in all"
          " | Workspace, bytes | Stack, bytes |\n|---|---|---|---|---|---|---|\n");
    for (const struct recording *r = recordings; r->name; r++) {
        failed |= row("ica", library, r, tiny_ica_workspace_size(r->channels, r->channels)) > MAX_STACK;
        row("textbook", textbook, r, sizeof(float) * TEXTBOOK_WORKSPACE_LENGTH(r->channels, r->samples));
    }
    if (failed) print("The stack or the workspace is over its limit.\n");
    return failed;
}
