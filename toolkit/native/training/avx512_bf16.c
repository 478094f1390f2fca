#include "../kernels/sets.h"

#if HAS_AVX512_BF16
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512bf16,fma")))
enum { TILE_ROWS = 8, LANE_COUNT = 16 };
typedef __m512 Lanes;
typedef uint16_t Number; // the upper half of a float

INLINE TARGET float as_float(Number number) {
    uint32_t bits = (uint32_t)number << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// To the nearest, and in a tie to the even one, as torch rounds.
INLINE TARGET Number as_number(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (Number)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

INLINE TARGET Lanes multiply_add(Lanes sums, float unit, Lanes weights) {
    return _mm512_dpbf16_ps(sums, (__m512bh)_mm512_set1_ps(unit), (__m512bh)weights);
}

#include "steps.h"

const ScanKernels scan_avx512_bf16 = SCAN_KERNELS("avx512-bf16");
#endif
