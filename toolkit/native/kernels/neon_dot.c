#include "sets.h"

#if HAS_NEON_DOT
#include <arm_neon.h>

#if defined(__ARM_FEATURE_DOTPROD)
#define TARGET
#elif defined(__clang__)
#define TARGET __attribute__((target("dotprod")))
#else
#define TARGET __attribute__((target("arch=armv8.2-a+dotprod")))
#endif
enum { TILE_ROWS = 6, TILE_PANELS = 1, QUARTERS = 4 };

// A register holds a quarter of a panel.
INLINE TARGET void sum_tile(Tile tile, int rows, int panels, TileRow *sums) {
    int32x4_t totals[TILE_ROWS][QUARTERS];
    UNROLLED
    for (int row = 0; row < rows; row++)
        memcpy(totals[row], tile.origins, sizeof totals[row]);
    for (size_t start = 0; start < tile.depth; start += STRETCH) {
        for (size_t i = 0; i < STRETCH; i += DEPTH) {
            const int8_t *weights = weights_at(tile, 0, start, i);
            UNROLLED
            for (int row = 0; row < rows; row++) {
                int8x16_t inputs = vreinterpretq_s8_s32(vdupq_n_s32(inputs_at(tile, row, start, i)));
                UNROLLED
                for (int quarter = 0; quarter < QUARTERS; quarter++)
                    totals[row][quarter] = vdotq_s32(totals[row][quarter], inputs, vld1q_s8(weights + quarter * 16));
            }
        }
    }
    UNROLLED
    for (int row = 0; row < rows; row++)
        memcpy(sums[row], totals[row], (size_t)panels * sizeof totals[row]);
}

#include "products.h"

const Kernels neon_dot_kernels = KERNELS("neon-dot");
#endif
