/* What the programs here need of an emulated board. QEMU exits with the status that main returns. */
#ifndef BOARD_H
#define BOARD_H

void print(const char *text);
void print_number(unsigned long number);

/* Called by each board's reset code: Arm semihosting carries the text and the status to QEMU. */
void board_exit(long status);
void semihost(long operation, const void *argument);

#endif
