// The kernels on floats: plain loops that the compiler vectorizes for the including file's TARGET.
//
// A sum runs in LANES partial sums whatever the width of the registers, and the build forbids fused multiply-adds.
// So every instruction set rounds alike.
#include <math.h>
#include <string.h>

enum { LANES = 16 };

// Keeps a short loop whole until it is vectorized. GCC would unroll it first, and then find no loop.
#if defined(__GNUC__) && !defined(__clang__)
#define VECTORIZED _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#else
#define VECTORIZED
#endif

// Adding 1.5 × 2²³ rounds a small float to an integer, which its low bits then hold. Unlike a cast, this is
// defined for any float.
#define ROUNDER 12582912.0f

INLINE TARGET uint32_t bits_of(float value) {
    union {
        float value;
        uint32_t bits;
    } both = {.value = value};
    return both.bits;
}

INLINE TARGET float float_of(uint32_t bits) {
    union {
        float value;
        uint32_t bits;
    } both = {.bits = bits};
    return both.value;
}

INLINE TARGET float larger(float a, float b) {
    return a > b ? a : b;
}

// Limits are set on the bits, where floats of one sign sort by their size. A minimum of integers is one instruction.
INLINE TARGET uint32_t lower_bits(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

// The rational function of these degrees that is closest to tanh from -5 to 5. It is within 5e-5 everywhere.
INLINE TARGET float quick_tanh(float x) {
    uint32_t sign = bits_of(x) & 0x80000000;
    float size = float_of(lower_bits(bits_of(x) ^ sign, bits_of(5)));
    float square = size * size;
    float above = size * (1526.4228f + square * (155.3052f + square));
    float below = 1526.7124f + square * (663.3665f + square * 19.2973f);
    return float_of(bits_of(above / below) ^ sign);
}

INLINE TARGET float quick_sigmoid(float x) {
    return 0.5f + 0.5f * quick_tanh(0.5f * x);
}

// For x ≤ 0: 2ⁿ eʳ, with Taylor's series for the small rest r. The floor keeps products clear of slow subnormals.
INLINE TARGET float quick_exp(float x) {
    x = float_of(lower_bits(bits_of(x), bits_of(-60)));
    float rounded = x * 1.44269504f + ROUNDER;
    float rest = x - (rounded - ROUNDER) * 0.693147181f;
    float square = rest * rest;
    float series = (1 + rest) + square * ((0.5f + rest * (1.0f / 6)) + square * (1.0f / 24 + rest * (1.0f / 120)));
    return float_of(bits_of(series) + (bits_of(rounded) << 23));
}

// The sum of (value - centre) to the power 1 or 2.
INLINE TARGET float moment(const float *values, int count, float centre, int power) {
    float lanes[LANES] = {0};
    int i = 0;
    for (; i + LANES <= count; i += LANES) {
        VECTORIZED
        for (int lane = 0; lane < LANES; lane++) {
            float distance = values[i + lane] - centre;
            lanes[lane] += power == 2 ? distance * distance : distance;
        }
    }
    UNROLLED
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int lane = 0; lane < half; lane++)
            lanes[lane] += lanes[lane + half];
    float total = lanes[0];
    for (; i < count; i++)
        total += power == 2 ? (values[i] - centre) * (values[i] - centre) : values[i] - centre;
    return total;
}

// Maps a float's bits to an integer that sorts as the float does, and back.
INLINE TARGET uint32_t sortable(uint32_t bits) {
    return bits ^ ((0 - (bits >> 31)) >> 1);
}

INLINE TARGET float maximum(const float *values, int count) {
    int32_t top = INT32_MIN;
    for (int i = 0; i < count; i++) {
        int32_t rank = (int32_t)sortable(bits_of(values[i]));
        top = rank > top ? rank : top;
    }
    return float_of(sortable((uint32_t)top));
}

static TARGET void softmax(float *values, int count) {
    float top = maximum(values, count);
    for (int i = 0; i < count; i++)
        values[i] = quick_exp(values[i] - top);
    float share = 1 / moment(values, count, 0, 1);
    for (int i = 0; i < count; i++)
        values[i] *= share;
}

static TARGET void layer_norm(float *restrict values, const float *gain, const float *bias, int count) {
    float mean = moment(values, count, 0, 1) / (float)count;
    float scale = 1 / sqrtf(moment(values, count, mean, 2) / (float)count + 1e-5f);
    for (int i = 0; i < count; i++)
        values[i] = (values[i] - mean) * scale * gain[i] + bias[i];
}

static TARGET void tanh_in_place(float *values, int count) {
    for (int i = 0; i < count; i++)
        values[i] = quick_tanh(values[i]);
}

static TARGET void relu(float *values, int count) {
    for (int i = 0; i < count; i++)
        values[i] = larger(values[i], 0);
}

static TARGET void to_unit_length(float *values, int count) {
    float scale = 1 / larger(sqrtf(moment(values, count, 0, 2)), 1e-12f);
    for (int i = 0; i < count; i++)
        values[i] *= scale;
}

static TARGET void pairwise_products(const float *a, const float *b, float *restrict products, int count) {
    for (int i = 0; i < count; i++)
        products[i] = a[i] * b[i];
}

static TARGET void add_scaled(float *restrict values, const float *others, float scale, int count) {
    for (int i = 0; i < count; i++)
        values[i] += scale * others[i];
}

static TARGET void add_scaled_bytes(float *restrict values, const int8_t *others, float scale, int count) {
    for (int i = 0; i < count; i++)
        values[i] += scale * (float)others[i];
}

static TARGET void maxout(const float *a, const float *b, float *restrict outputs, int width) {
    for (int i = 0; i < width; i++)
        outputs[i] = larger(a[i] + b[i], a[width + i] + b[width + i]);
}

// In two loops, since each waits on a division, and short ones overlap better.
static TARGET void gru_gates(const float *restrict from_input, float *restrict from_state, float *restrict state,
                             int width) {
    for (int i = 0; i < 2 * width; i++)
        from_state[i] = quick_sigmoid(from_input[i] + from_state[i]);
    const float *reset = from_state;
    const float *update = from_state + width;
    for (int i = 0; i < width; i++) {
        float candidate = quick_tanh(from_input[2 * width + i] + reset[i] * from_state[2 * width + i]);
        state[i] = candidate + update[i] * (state[i] - candidate);
    }
}

enum { COMBINED_ROWS = 4 };

INLINE TARGET void combine_tile(Rows weights, Rows values, Rows outputs, int first_row, int rows, int first,
                                int columns) {
    float sums[COMBINED_ROWS][LANES] = {{0}};
    for (int i = 0; i < values.count; i++) {
        const float *value = row_at(values, i) + first;
        UNROLLED
        for (int row = 0; row < rows; row++) {
            float weight = row_at(weights, first_row + row)[i];
            VECTORIZED
            for (int lane = 0; lane < columns; lane++)
                sums[row][lane] += weight * value[lane];
        }
    }
    UNROLLED
    for (int row = 0; row < rows; row++)
        memcpy(row_at(outputs, first_row + row) + first, sums[row], (size_t)columns * sizeof(float));
}

INLINE TARGET void combine_rows(Rows weights, Rows values, Rows outputs, int first_row, int rows) {
    int column = 0;
    for (; column + LANES <= values.width; column += LANES)
        combine_tile(weights, values, outputs, first_row, rows, column, LANES);
    for (; column < values.width; column++)
        combine_tile(weights, values, outputs, first_row, rows, column, 1);
}

static TARGET void combine(Rows weights, Rows values, Rows outputs) {
    int row = 0;
    for (; row + COMBINED_ROWS <= weights.count; row += COMBINED_ROWS)
        combine_rows(weights, values, outputs, row, COMBINED_ROWS);
    for (; row < weights.count; row++)
        combine_rows(weights, values, outputs, row, 1);
}

static TARGET int first_above(const float *values, int start, int count, float threshold) {
    enum { BLOCK = 4 * LANES };
    int i = start;
    for (; i + BLOCK <= count; i += BLOCK) {
        int first = BLOCK;
        for (int offset = 0; offset < BLOCK; offset++) {
            int place = values[i + offset] > threshold ? offset : BLOCK;
            first = place < first ? place : first;
        }
        if (first < BLOCK)
            return i + first;
    }
    while (i < count && !(values[i] > threshold))
        i++;
    return i;
}

static TARGET void max_plus(const float *inputs, const float *matrix, float *restrict outputs, int count) {
    size_t stride = (size_t)round_up(count, LANES);
    for (size_t first = 0; first < stride; first += LANES) {
        float tops[LANES];
        for (int lane = 0; lane < LANES; lane++)
            tops[lane] = -INFINITY;
        for (size_t i = 0; i < (size_t)count; i++) {
            VECTORIZED
            for (size_t lane = 0; lane < LANES; lane++)
                tops[lane] = larger(inputs[i] + matrix[i * stride + first + lane], tops[lane]);
        }
        memcpy(outputs + first, tops, sizeof tops);
    }
}

static TARGET void sum_product(const double *inputs, const double *matrix, double *restrict outputs, int count) {
    enum { DOUBLES = LANES / 2 };
    size_t stride = (size_t)round_up(count, DOUBLES);
    for (size_t first = 0; first < stride; first += DOUBLES) {
        double sums[DOUBLES] = {0};
        for (size_t i = 0; i < (size_t)count; i++) {
            VECTORIZED
            for (size_t lane = 0; lane < DOUBLES; lane++)
                sums[lane] += inputs[i] * matrix[i * stride + first + lane];
        }
        memcpy(outputs + first, sums, sizeof sums);
    }
}
