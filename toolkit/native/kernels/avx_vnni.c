#include "sets.h"

#if HAS_AVX_VNNI
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,avxvnni")))
enum { TILE_ROWS = 6, TILE_PANELS = 1 };

// A register holds half a panel.
INLINE TARGET void sum_tile(Tile tile, int rows, int panels, TileRow *sums) {
    __m256i totals[TILE_ROWS][2];
    UNROLLED
    for (int row = 0; row < rows; row++)
        memcpy(totals[row], tile.origins, sizeof totals[row]);
    for (size_t start = 0; start < tile.depth; start += STRETCH) {
        for (size_t i = 0; i < STRETCH; i += DEPTH) {
            const __m256i *weights = weights_at(tile, 0, start, i);
            UNROLLED
            for (int row = 0; row < rows; row++) {
                __m256i inputs = _mm256_set1_epi32(inputs_at(tile, row, start, i));
                UNROLLED
                for (int half = 0; half < 2; half++)
                    totals[row][half] = _mm256_dpbusd_avx_epi32(totals[row][half], inputs, weights[half]);
            }
        }
    }
    UNROLLED
    for (int row = 0; row < rows; row++)
        memcpy(sums[row], totals[row], (size_t)panels * sizeof totals[row]);
}

#include "products.h"

const Kernels avx_vnni_kernels = KERNELS("avx-vnni");
#endif
