// Portable C, and the reference for the other sets.
#include "sets.h"

#define TARGET
enum { TILE_ROWS = 1, TILE_PANELS = 1 };

INLINE void sum_tile(Tile tile, int rows, int panels, TileRow *sums) {
    for (int row = 0; row < rows; row++) {
        const int8_t *inputs = tile.inputs + (size_t)row * tile.depth;
        for (int output = 0; output < panels * PANEL; output++)
            sums[row][output] = tile.origins[output];
        for (size_t i = 0; i < tile.depth; i += DEPTH)
            for (size_t output = 0; output < PANEL; output++)
                for (size_t step = 0; step < DEPTH; step++)
                    sums[row][output] += inputs[i + step] * tile.weights[i * PANEL + output * DEPTH + step];
    }
}

#include "products.h"

const Kernels scalar_kernels = KERNELS("scalar");
