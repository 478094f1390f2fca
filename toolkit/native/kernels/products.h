// The 8-bit product, around an instruction set's `sum_tile`. The set's file defines, before it includes this:
//   TARGET                   the attribute that lets a function use the set
//   TILE_ROWS, TILE_PANELS   the largest tile whose sums fit in its registers
#include "floats.h"

// The largest magnitude. Positive floats sort as their bits do, and a maximum of integers vectorizes.
INLINE TARGET float largest_size(const float *values, int count) {
    int32_t largest = 0;
    for (int i = 0; i < count; i++) {
        int32_t size = (int32_t)(bits_of(values[i]) & 0x7FFFFFFF);
        largest = size > largest ? size : largest;
    }
    return float_of((uint32_t)largest);
}

INLINE TARGET void quantize_stretch(const float *restrict values, float steps, uint8_t *restrict bytes, int count) {
    VECTORIZED
    for (int i = 0; i < count; i++)
        bytes[i] = (uint8_t)bits_of(values[i] * steps + (ROUNDER + INPUT_ZERO));
}

static TARGET void quantize(Rows inputs, Quantized quantized) {
    for (int row = 0; row < inputs.count; row++)
        quantized.scales[row] = larger(largest_size(row_at(inputs, row), inputs.width), 1e-12f) * (1.0f / INPUT_STEPS);
    for (int row = 0; row < inputs.count; row++) {
        float steps = 1 / quantized.scales[row];
        for (int start = 0; start < inputs.width; start += STRETCH) {
            const float *values = row_at(inputs, row) + start;
            uint8_t *bytes = (uint8_t *)quantized.data + (size_t)start * (size_t)inputs.count + (size_t)row * STRETCH;
            if (start + STRETCH <= inputs.width) {
                quantize_stretch(values, steps, bytes, STRETCH);
            } else {
                memset(bytes, INPUT_ZERO, STRETCH);
                quantize_stretch(values, steps, bytes, inputs.width - start);
            }
        }
    }
}

INLINE TARGET void multiply_tile(const Matrix *matrix, Quantized inputs, Rows outputs, int first_row, int rows,
                                 int first_panel, int panels) {
    size_t depth = (size_t)inputs.depth;
    size_t first = (size_t)first_panel * PANEL;
    Tile tile = {
        .inputs = inputs.data + (size_t)first_row * STRETCH,
        .all_rows = (size_t)inputs.count,
        .weights = matrix->weights + first * depth,
        .origins = matrix->origins + first,
        .stretch_origins = matrix->stretch_origins + first * (depth / STRETCH) * 2,
        .depth = depth,
    };
    _Alignas(64) TileRow sums[TILE_ROWS];
    sum_tile(tile, rows, panels, sums);

    const float *restrict scales = matrix->scales + first;
    const float *restrict bias = matrix->bias + first;
    for (int row = 0; row < rows; row++) {
        float *restrict output = row_at(outputs, first_row + row) + first;
        float scale = inputs.scales[first_row + row];
        VECTORIZED
        for (int i = 0; i < panels * PANEL; i++)
            output[i] = (float)sums[row][i] * (scales[i] * scale) + bias[i];
    }
}

// All rows pass a few panels before the next are touched, so that those stay in the nearest cache.
INLINE TARGET void multiply_panels(const Matrix *matrix, Quantized inputs, Rows outputs, int first_panel, int panels) {
    int row = 0;
    for (; row + TILE_ROWS <= inputs.count; row += TILE_ROWS)
        multiply_tile(matrix, inputs, outputs, row, TILE_ROWS, first_panel, panels);
    for (; TILE_ROWS > 4 && row + 4 <= inputs.count; row += 4)
        multiply_tile(matrix, inputs, outputs, row, 4, first_panel, panels);
    for (; TILE_ROWS > 2 && row + 2 <= inputs.count; row += 2)
        multiply_tile(matrix, inputs, outputs, row, 2, first_panel, panels);
    for (; row < inputs.count; row++)
        multiply_tile(matrix, inputs, outputs, row, 1, first_panel, panels);
}

static TARGET void multiply(const Matrix *matrix, Quantized inputs, Rows outputs) {
    int panels = round_up(matrix->outputs, PANEL) / PANEL;
    int panel = 0;
    for (; panel + TILE_PANELS <= panels; panel += TILE_PANELS)
        multiply_panels(matrix, inputs, outputs, panel, TILE_PANELS);
    for (; TILE_PANELS > 2 && panel + 2 <= panels; panel += 2)
        multiply_panels(matrix, inputs, outputs, panel, 2);
    for (; panel < panels; panel++)
        multiply_panels(matrix, inputs, outputs, panel, 1);
}

#define KERNELS(name)                                                                                                  \
    {name,           quantize,          multiply,   combine, gru_gates,  tanh_in_place,    relu,                       \
     to_unit_length, pairwise_products, softmax,    maxout,  add_scaled, add_scaled_bytes, layer_norm,                 \
     first_above,    max_plus,          sum_product}
