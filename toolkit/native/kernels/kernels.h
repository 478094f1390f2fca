// The inner loops, compiled once for each instruction set. Every set gives the same bits as the scalar one.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Weights are packed in panels of PANEL outputs, with DEPTH inputs of each output side by side.
enum { PANEL = 16, DEPTH = 4 };

// An input is a byte within INPUT_STEPS of INPUT_ZERO, which reads the same signed or unsigned.
enum { INPUT_STEPS = 63, INPUT_ZERO = 64 };

// AVX2 adds up a stretch of STRETCH inputs in 16 bits, which nearly doubles its rate. Each output has two such sums,
// and the pairs of inputs go to them in turn. The sizes of one sum's weights add up to at most MOST_SUM, so it fits.
enum { STRETCH = 32, MOST_SUM = INT16_MAX / INPUT_STEPS };

enum { CACHE_LINE = 64 };
#ifdef __GNUC__
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define PREFETCH(address) ((void)(address))
#endif

// A view of `count` rows of `width` numbers, which begin `stride` numbers apart.
typedef struct {
    float *data;
    int count, width, stride;
} Rows;

// A linear map with 8-bit weights, filled up with zeros to whole panels and stretches.
// A sum's origin is where it starts, so that INPUT_ZERO cancels.
typedef struct {
    int inputs, outputs;
    int8_t *weights;          // [panel][inputs / DEPTH][PANEL][DEPTH]
    int32_t *origins;         // [panel][PANEL]
    int16_t *stretch_origins; // [panel][inputs / STRETCH][PANEL][2]
    float *scales, *bias;
} Matrix;

// Rows in 8 bits. Each has a scale of its own, so that no row's result depends on the others.
typedef struct {
    int8_t *data; // [depth / STRETCH][count][STRETCH], so that a tile's rows lie at fixed distances
    float *scales;
    int count, depth;
} Quantized;

typedef struct {
    const char *name;
    void (*quantize)(Rows inputs, Quantized quantized);
    // outputs = inputs matrixᵀ + bias. It writes whole panels, so `outputs.stride` must cover them.
    void (*multiply)(const Matrix *matrix, Quantized inputs, Rows outputs);
    // outputs = weights values, in floats.
    void (*combine)(Rows weights, Rows values, Rows outputs);
    // The next state, from W x + b and U h + b, which it overwrites. Each holds the reset gate's part, the update
    // gate's and the candidate's.
    void (*gru_gates)(const float *from_input, float *from_state, float *state, int width);
    void (*tanh)(float *values, int count);
    void (*relu)(float *values, int count);
    void (*to_unit_length)(float *values, int count);
    void (*pairwise_products)(const float *a, const float *b, float *products, int count);
    void (*softmax)(float *values, int count);
    // The larger of each pair of sums: a + b in the first `width` places of both, and in the second.
    void (*maxout)(const float *a, const float *b, float *larger, int width);
    // values += scale × others
    void (*add_scaled)(float *values, const float *others, float scale, int count);
    void (*add_scaled_bytes)(float *values, const int8_t *others, float scale, int count);
    void (*layer_norm)(float *values, const float *gain, const float *bias, int count);
    // The first index from `start` on whose value is above `threshold`, or `count`.
    int (*first_above)(const float *values, int start, int count, float threshold);
    // outputs[j] = the largest inputs[i] + matrix[i][j], and the sum of inputs[i] × matrix[i][j]. The matrix has
    // `count` rows. These and the outputs are filled up to whole panels, and to half panels.
    void (*max_plus)(const float *inputs, const float *matrix, float *outputs, int count);
    void (*sum_product)(const double *inputs, const double *matrix, double *outputs, int count);
} Kernels;

enum { MOST_KERNELS = 4 };

// The sets that this CPU can run, fastest first. Returns how many.
int supported_kernels(const Kernels *found[MOST_KERNELS]);

// Writes an output's row of weights into a matrix of zeros. Returns false if they break the rule of MOST_SUM.
bool pack_weights(Matrix *matrix, int output, const int8_t *weights);

static inline int round_up(int number, int multiple) {
    return (number + multiple - 1) / multiple * multiple;
}

static inline float *row_at(Rows rows, int index) {
    return rows.data + (size_t)index * (size_t)rows.stride;
}
