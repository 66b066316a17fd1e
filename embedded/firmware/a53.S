/* Reset code for QEMU's virt board with a Cortex-A53, which runs the NEON kernels. */
    .text
    .global _start, semihost
_start:
    mov x0, #(3 << 20)  /* Turn the FPU and NEON on. */
    msr cpacr_el1, x0
    isb
    mov x0, #0x44000000
    mov sp, x0
    bl main
    b board_exit

semihost:
    hlt #0xF000
    ret
