#include "../kernels/sets.h"

#if HAS_X86
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,fma")))
enum { TILE_ROWS = 4, LANE_COUNT = 8 };
typedef __m256 Lanes;
typedef float Number;
#define as_float(number) (number)
#define as_number(value) (value)

INLINE TARGET Lanes multiply_add(Lanes sums, float unit, Lanes weights) {
    return _mm256_fmadd_ps(_mm256_set1_ps(unit), weights, sums);
}

#include "steps.h"

const ScanKernels scan_avx2 = SCAN_KERNELS("avx2");
#endif
