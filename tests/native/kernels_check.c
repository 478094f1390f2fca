// Runs every kernel of every instruction set that this processor has, on the same seeded inputs of many shapes.
// Prints a digest of each set's results, and fails if a product isn't its equation's or the digests differ.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../toolkit/native/kernels/kernels.h"

enum { ROUNDS = 150, MOST_BLOCKS = 32 };

static uint64_t state, digest;
static void *blocks[MOST_BLOCKS];
static int block_count;

static int below(int limit) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int)((state >> 33) % (uint64_t)limit);
}

// Of exactly this size, so that AddressSanitizer sees an overrun.
static void *zeros(int count, size_t size) {
    void **block = &blocks[block_count++];
    if (posix_memalign(block, 64, (size_t)count * size))
        abort();
    return memset(*block, 0, (size_t)count * size);
}

static float *random_floats(int count, float size) {
    float *values = zeros(count, sizeof(float));
    for (int i = 0; i < count; i++)
        values[i] = size * (float)(below(2001) - 1000) / 1000;
    return values;
}

static Rows random_rows(int count, int width, int stride) {
    return (Rows){random_floats(count * stride, 3), count, width, stride};
}

static void note(const void *data, int count) {
    for (size_t i = 0; i < (size_t)count * sizeof(float); i++)
        digest = (digest ^ ((const uint8_t *)data)[i]) * 1099511628211u;
}

// With a `sign`, all weights have it, and each 16-bit sum is as large as it may be.
static void draw_weights(int8_t *weights, int count, int sign) {
    int room[2] = {0, 0};
    for (int i = 0; i < count; i++) {
        if (i % STRETCH == 0)
            room[0] = room[1] = MOST_SUM;
        int *left = &room[i / 2 % 2];
        int size = sign ? 127 : below(80);
        size = size < *left ? size : *left;
        *left -= size;
        weights[i] = (int8_t)(size * (sign ? sign : 2 * below(2) - 1));
    }
}

static bool check_product(const Kernels *kernels) {
    int count = 1 + below(15), inputs = 1 + below(140), outputs = 1 + below(130);
    int depth = round_up(inputs, STRETCH), filled = round_up(outputs, PANEL);
    Matrix matrix = {
        .inputs = inputs,
        .outputs = outputs,
        .weights = zeros(filled * depth, 1),
        .origins = zeros(filled, sizeof(int32_t)),
        .stretch_origins = zeros(filled * depth / STRETCH * 2, sizeof(int16_t)),
        .scales = random_floats(filled, 0.01f),
        .bias = random_floats(filled, 1),
    };
    int8_t *weights = zeros(outputs * inputs, 1);
    for (int output = 0; output < outputs; output++) {
        draw_weights(weights + output * inputs, inputs, below(3) - 1);
        if (!pack_weights(&matrix, output, weights + output * inputs))
            return false;
    }
    Rows rows = random_rows(count, inputs, inputs);
    float extreme = (float)(below(3) - 1);
    for (int i = 0; i < inputs; i++)
        rows.data[i] = extreme;
    Quantized bytes = {zeros(count * depth, 1), zeros(count, sizeof(float)), count, depth};
    Rows results = random_rows(count, outputs, filled);
    kernels->quantize(rows, bytes);
    kernels->multiply(&matrix, bytes, results);
    note(results.data, count * filled);

    for (int row = 0; row < count; row++) {
        for (int output = 0; output < outputs; output++) {
            int sum = 0;
            for (int i = 0; i < inputs; i++)
                sum += (bytes.data[(i / STRETCH * count + row) * STRETCH + i % STRETCH] - INPUT_ZERO) *
                       weights[output * inputs + i];
            if (row_at(results, row)[output] !=
                (float)sum * (matrix.scales[output] * bytes.scales[row]) + matrix.bias[output])
                return false;
        }
    }
    return true;
}

static bool check_floats(const Kernels *kernels) {
    int width = 1 + below(150), count = 1 + below(9), depth = 1 + below(20);
    Rows mixed = random_rows(count, width, width);
    Rows weights = random_rows(count, depth, depth);
    kernels->combine(weights, random_rows(depth, width, width), mixed);
    note(mixed.data, count * width);

    float *a = random_floats(3 * width, 8);
    float *b = random_floats(3 * width, 8);
    float *values = random_floats(width, 1);
    kernels->gru_gates(a, b, values, width);
    note(values, width);
    kernels->maxout(a, b, values, width);
    kernels->add_scaled(values, a, 0.3f, width);
    kernels->add_scaled_bytes(values, (const int8_t *)b, 0.01f, width);
    kernels->layer_norm(values, a, b, width);
    note(values, width);
    int first = kernels->first_above(values, below(width), width, 14);
    note(&first, 1);
    kernels->pairwise_products(a, b, values, width);
    kernels->relu(values, width);
    kernels->to_unit_length(values, width);
    note(values, width);
    kernels->softmax(values, width);
    note(values, width);

    int tags = 1 + below(40), padded = round_up(tags, PANEL);
    float *scores = random_floats(tags * padded, 4);
    float *tops = random_floats(padded, 1);
    kernels->max_plus(scores, scores, tops, tags);
    note(tops, tags);
    double matrix[40 * 48], sums[48];
    for (int i = 0; i < tags * padded; i++)
        matrix[i] = scores[i];
    kernels->sum_product(matrix, matrix, sums, tags);
    note(sums, 2 * tags);

    memcpy(values, a, (size_t)width * sizeof(float));
    kernels->tanh(values, width);
    note(values, width);
    for (int i = 0; i < width; i++)
        if (fabsf(values[i] - tanhf(a[i])) > 2e-4f)
            return false;
    return true;
}

int main(void) {
    const Kernels *sets[MOST_KERNELS];
    int count = supported_kernels(sets);
    uint64_t digests[MOST_KERNELS];
    bool agree = true;
    for (int set = 0; set < count; set++) {
        state = digest = 1;
        for (int round = 0; round < ROUNDS; round++) {
            if (!check_product(sets[set]) || !check_floats(sets[set])) {
                printf("%s is wrong in round %d\n", sets[set]->name, round);
                return 1;
            }
            while (block_count)
                free(blocks[--block_count]);
        }
        digests[set] = digest;
        agree = agree && digest == digests[0];
        printf("%s %llx\n", sets[set]->name, (unsigned long long)digest);
    }
    return !agree;
}
