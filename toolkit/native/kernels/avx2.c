#include "sets.h"

#if HAS_X86
#include <immintrin.h>

#define TARGET __attribute__((target("avx2")))
enum { TILE_ROWS = 6, TILE_PANELS = 1 };

// sums += inputs × weights, in pairs. As assembly, because GCC would reorder the additions and run out of registers.
INLINE TARGET __m256i add_products(__m256i sums, __m256i inputs, __m256i weights) {
    __m256i products = _mm256_maddubs_epi16(inputs, weights);
    __asm__("vpaddw %1, %0, %0" : "+x"(sums) : "x"(products));
    return sums;
}

// A register holds half a panel. Its 16-bit sums may wrap around on the way, and are right at the stretch's end.
INLINE TARGET void add_stretch(Tile tile, int rows, size_t start, bool is_first, TileRow *sums) {
    const __m256i *origins = (const __m256i *)tile.stretch_origins + start / STRETCH * 2;
    __m256i narrow[TILE_ROWS][2];
    UNROLLED
    for (int row = 0; row < rows; row++) {
        narrow[row][0] = origins[0];
        narrow[row][1] = origins[1];
    }
    UNROLLED
    for (size_t i = 0; i < STRETCH; i += DEPTH) {
        const __m256i *weights = weights_at(tile, 0, start, i);
        UNROLLED
        for (int row = 0; row < rows; row++) {
            __m256i inputs = _mm256_set1_epi32(inputs_at(tile, row, start, i));
            narrow[row][0] = add_products(narrow[row][0], inputs, weights[0]);
            narrow[row][1] = add_products(narrow[row][1], inputs, weights[1]);
        }
    }
    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int half = 0; half < 2; half++) {
            volatile __m256i *total = (__m256i *)sums[row] + half; // kept in memory, for want of registers
            __m256i wide = _mm256_madd_epi16(narrow[row][half], _mm256_set1_epi16(1));
            *total = is_first ? wide : _mm256_add_epi32(*total, wide);
        }
    }
}

INLINE TARGET void sum_tile(Tile tile, int rows, int panels, TileRow *sums) {
    (void)panels;
    add_stretch(tile, rows, 0, true, sums);
    for (size_t start = STRETCH; start < tile.depth; start += STRETCH)
        add_stretch(tile, rows, start, false, sums);
}

#include "products.h"

const Kernels avx2_kernels = KERNELS("avx2");
#endif
