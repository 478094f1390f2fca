// Portable C, and the reference for the other sets.
#include "sets.h"

#define TARGET
enum { TILE_ROWS = 1, TILE_PANELS = 1 };

INLINE void sum_tile(Tile tile, int rows, int panels, TileRow *sums) {
    for (int row = 0; row < rows; row++) {
        for (int output = 0; output < panels * PANEL; output++)
            sums[row][output] = tile.origins[output];
        for (size_t start = 0; start < tile.depth; start += STRETCH) {
            const int8_t *inputs = tile.inputs + start * tile.all_rows + (size_t)row * STRETCH;
            const int8_t *weights = weights_at(tile, 0, start, 0);
            for (size_t i = 0; i < STRETCH; i += DEPTH)
                for (size_t output = 0; output < PANEL; output++)
                    for (size_t step = 0; step < DEPTH; step++)
                        sums[row][output] += inputs[i + step] * weights[i * PANEL + output * DEPTH + step];
        }
    }
}

#include "products.h"

const Kernels scalar_kernels = KERNELS("scalar");
