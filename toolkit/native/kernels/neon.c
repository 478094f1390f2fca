// NEON as every 64-bit Arm has it, without the dot product.
#include "sets.h"

#if HAS_NEON
#include <arm_neon.h>

#define TARGET
enum { TILE_ROWS = 2, TILE_PANELS = 1, PAIRS = PANEL / 2 };

// A register holds two outputs, each as two partial sums.
INLINE void sum_tile(Tile tile, int rows, int panels, TileRow *sums) {
    int32x4_t totals[TILE_ROWS][PAIRS] = {0};
    for (size_t start = 0; start < tile.depth; start += STRETCH) {
        for (size_t i = 0; i < STRETCH; i += DEPTH) {
            const int8_t *weights = weights_at(tile, 0, start, i);
            UNROLLED
            for (int row = 0; row < rows; row++) {
                int8x8_t inputs = vreinterpret_s8_s32(vdup_n_s32(inputs_at(tile, row, start, i)));
                UNROLLED
                for (int pair = 0; pair < PAIRS; pair++) {
                    int16x8_t products = vmull_s8(inputs, vld1_s8(weights + pair * 2 * DEPTH));
                    totals[row][pair] = vpadalq_s16(totals[row][pair], products);
                }
            }
        }
    }
    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int pair = 0; pair < panels * PAIRS; pair += 2)
            vst1q_s32(sums[row] + 2 * pair, vaddq_s32(vld1q_s32(tile.origins + 2 * pair),
                                                      vpaddq_s32(totals[row][pair], totals[row][pair + 1])));
    }
}

#include "products.h"

const Kernels neon_kernels = KERNELS("neon");
#endif
