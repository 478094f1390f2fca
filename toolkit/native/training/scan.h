// The GRU's time loop for training, forward and backward, as in toolkit.nn.scan.
// D: directions. T: steps. B: rows. H: the width, a multiple of SCAN_WIDTH_STEP.
#pragma once

#include "../engine/arena.h"

enum { SCAN_WIDTH_STEP = 16, SCAN_BLOCK_ROWS = 32 };

// Each `void *` holds the kernels' own type of number, float32 or bfloat16. Sums and gates are worked out in float32.
typedef struct {
    int directions, steps, rows, width;
    const float *weight;   // (D, 3H, H)
    const float *bias;     // (D, 3H)
    const void *projected; // (D, T, B, 3H): W x + b
    const void *initial;   // (D, B, H)
    void *states;          // (T, D, B, H)
    // What the backward pass needs. Without one, they are NULL.
    void *previous; // (D, T, B, H): the state before each step
    void *gates;    // (D, T, B, 4H): reset, update, the candidate's part of U h + b, and the candidate
    // The gradients.
    const void *d_states; // (T, D, B, H)
    void *d_projected;    // (D, T, B, 3H)
    void *d_recurrent;    // (D, T, B, 3H): of U h + b
    void *d_initial;      // (D, B, H)
} Scan;

// Some rows of one direction, through all steps. No block depends on another, so threads change no result.
typedef struct {
    int direction, first, count;
    const void *packed; // the direction's weight
    float *scratch;     // count × 4H
} ScanBlock;

typedef struct {
    const char *name;
    int number_size;
    // From (3H, H) to the order in which the forward pass reads it, or the backward one.
    void (*pack)(const float *weight, int width, bool backward, void *packed);
    void (*forward)(const Scan *scan, ScanBlock block);
    void (*backward)(const Scan *scan, ScanBlock block);
} ScanKernels;

extern const ScanKernels scan_avx2, scan_avx512, scan_avx512_bf16;

enum { MOST_SCAN_KERNELS = 3 };

// Those that this CPU can run, fastest first. Returns how many.
int supported_scan_kernels(const ScanKernels *found[MOST_SCAN_KERNELS]);
// Whether there is a pool of threads to borrow. Threads of our own would fight torch's, which spin while they wait.
bool can_scan_in_parallel(void);
void run_scan(Arena *arena, const ScanKernels *kernels, const Scan *scan, bool backward, int threads);
