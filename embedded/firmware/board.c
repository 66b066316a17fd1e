#include "board.h"

enum { SYS_WRITE0 = 0x04, SYS_EXIT_EXTENDED = 0x20, APPLICATION_EXIT = 0x20026 };

void print(const char *text) { semihost(SYS_WRITE0, text); }

void print_number(unsigned long number) {
    if (number >= 10) print_number(number / 10);
    print((const char[]){(char)('0' + number % 10), 0});
}

void board_exit(long status) { semihost(SYS_EXIT_EXTENDED, (const long[]){APPLICATION_EXIT, status}); }
