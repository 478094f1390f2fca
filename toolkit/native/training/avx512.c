#include "../kernels/sets.h"

#if HAS_X86
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl,fma")))
enum { TILE_ROWS = 8, LANE_COUNT = 16 };
typedef __m512 Lanes;
typedef float Number;
#define as_float(number) (number)
#define as_number(value) (value)

INLINE TARGET Lanes multiply_add(Lanes sums, float unit, Lanes weights) {
    return _mm512_fmadd_ps(_mm512_set1_ps(unit), weights, sums);
}

#include "steps.h"

const ScanKernels scan_avx512 = SCAN_KERNELS("avx512");
#endif
