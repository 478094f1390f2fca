// The instruction sets that this compiler can build for this architecture.
#pragma once

#include <string.h>

#include "kernels.h"

#if defined(__GNUC__) && defined(__x86_64__)
#define HAS_X86 1
#define HAS_AVX_VNNI (__GNUC__ >= 11 || __clang_major__ >= 13)
#define HAS_AVX512_BF16 (__GNUC__ >= 10 || __clang_major__ >= 17)
#else
#define HAS_X86 0
#define HAS_AVX_VNNI 0
#define HAS_AVX512_BF16 0
#endif

#if defined(__GNUC__) && defined(__aarch64__)
#define HAS_NEON 1
#define HAS_NEON_DOT (__GNUC__ >= 10 || __clang_major__ >= 16 || __ARM_FEATURE_DOTPROD)
#else
#define HAS_NEON 0
#define HAS_NEON_DOT 0
#endif

extern const Kernels scalar_kernels, avx2_kernels, avx_vnni_kernels, avx512_vnni_kernels;
extern const Kernels neon_kernels, neon_dot_kernels;

// Forced, so that a tile's constant size unrolls its loops and its sums stay in registers.
#if defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("clang loop unroll(full)")
#elif defined(__GNUC__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#else
#define INLINE static __forceinline
#define UNROLLED
#endif

// Tells GCC that no turn of the next loop reads what another writes.
#if defined(__GNUC__) && !defined(__clang__)
#define INDEPENDENT _Pragma("GCC ivdep")
#else
#define INDEPENDENT
#endif

// The part of a product that one call of a set's `sum_tile` works out.
typedef struct {
    const int8_t *inputs; // the first row's first stretch
    size_t all_rows;
    const int8_t *weights; // the first panel; the next is `depth * PANEL` bytes on
    const int32_t *origins;
    const int16_t *stretch_origins;
    size_t depth;
} Tile;

enum { MOST_TILE_PANELS = 4 };
typedef int32_t TileRow[MOST_TILE_PANELS * PANEL];

// A row's DEPTH inputs from the i-th of the stretch at `start` on, as one number to broadcast.
static inline int32_t inputs_at(Tile tile, int row, size_t start, size_t i) {
    int32_t inputs;
    memcpy(&inputs, tile.inputs + start * tile.all_rows + (size_t)row * STRETCH + i, sizeof inputs);
    return inputs;
}

// A panel's weights for those inputs. They are aligned to 64 bytes.
static inline const void *weights_at(Tile tile, int panel, size_t start, size_t i) {
    return tile.weights + ((size_t)panel * tile.depth + start + i) * PANEL;
}
