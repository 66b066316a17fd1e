/* Reset code for QEMU's mps2-an386, a Cortex-M4F. QEMU loads the data and clears the rest of RAM. */
    .syntax unified
    .thumb

    .section .vectors, "a"
    .global vectors
vectors:
    .word 0x20400000, _start, fault, fault  /* Stack top, reset, NMI, hard fault. */

    .text
    .global _start, semihost
    .thumb_func
_start:
    ldr r0, =0xE000ED88  /* CPACR: turn the FPU on. */
    mov r1, #(0xF << 20)
    str r1, [r0]
    dsb
    isb
    bl main
    b board_exit

    .thumb_func
fault:
    movs r0, #99
    b board_exit

    .thumb_func
semihost:
    bkpt 0xAB
    bx lr
