#include "sets.h"

#if HAS_X86
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")))
enum { TILE_ROWS = 6, TILE_PANELS = 4 };

INLINE TARGET void sum_tile(Tile tile, int rows, int panels, TileRow *sums) {
    __m512i totals[TILE_ROWS][TILE_PANELS];
    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int panel = 0; panel < panels; panel++)
            totals[row][panel] = _mm512_loadu_si512(tile.origins + panel * PANEL);
    }
    for (size_t start = 0; start < tile.depth; start += STRETCH) {
        for (size_t i = 0; i < STRETCH; i += DEPTH) {
            __m512i weights[TILE_PANELS];
            UNROLLED
            for (int panel = 0; panel < panels; panel++)
                weights[panel] = _mm512_loadu_si512(weights_at(tile, panel, start, i));
            UNROLLED
            for (int row = 0; row < rows; row++) {
                __m512i inputs = _mm512_set1_epi32(inputs_at(tile, row, start, i));
                // As assembly, because GCC copies each total to another register and back around the intrinsic.
                UNROLLED
                for (int panel = 0; panel < panels; panel++)
                    __asm__("vpdpbusd %2, %1, %0" : "+v"(totals[row][panel]) : "v"(inputs), "v"(weights[panel]));
            }
        }
    }
    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int panel = 0; panel < panels; panel++)
            _mm512_storeu_si512(sums[row] + panel * PANEL, totals[row][panel]);
    }
}

#include "products.h"

const Kernels avx512_vnni_kernels = KERNELS("avx512-vnni");
#endif
