// One core's most 8-bit multiplications a second: its widest multiplying instruction, alone in a loop.
#include <stdio.h>
#include <time.h>

#if defined(__AVX512VNNI__)
#define MULTIPLY(n) "vpdpbusd %%zmm14, %%zmm15, %%zmm" #n "\n"
enum { PRODUCTS = 64 };
#elif defined(__AVXVNNI__)
#define MULTIPLY(n) "%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm" #n "\n"
enum { PRODUCTS = 32 };
#elif defined(__AVX2__)
#define MULTIPLY(n) "vpmaddubsw %%ymm14, %%ymm15, %%ymm" #n "\n"
enum { PRODUCTS = 32 };
#else
#error "This needs an x86 processor with AVX2."
#endif

// Enough to hide each one's latency.
#define FOUR(a, b, c, d) MULTIPLY(a) MULTIPLY(b) MULTIPLY(c) MULTIPLY(d)
enum { INSTRUCTIONS = 12, TURNS = 5000000, ROUNDS = 20 };

int main(void) {
    clock_t best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        clock_t started = clock();
        for (int turn = 0; turn < TURNS; turn++)
            __asm__ volatile(FOUR(0, 1, 2, 3) FOUR(4, 5, 6, 7) FOUR(8, 9, 10, 11) : :);
        clock_t spent = clock() - started;
        best = !best || spent < best ? spent : best;
    }
    printf("%g\n", (double)PRODUCTS * INSTRUCTIONS * TURNS * CLOCKS_PER_SEC / (double)best);
}
