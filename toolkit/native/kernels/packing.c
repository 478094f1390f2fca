#include <stdlib.h>

#include "kernels.h"

bool pack_weights(Matrix *matrix, int output, const int8_t *weights) {
    size_t depth = (size_t)round_up(matrix->inputs, STRETCH);
    size_t panel = (size_t)output / PANEL;
    size_t column = (size_t)output % PANEL;
    int8_t *packed = matrix->weights + panel * PANEL * depth + column * DEPTH;
    int16_t *origins = matrix->stretch_origins + panel * PANEL * (depth / STRETCH) * 2 + column * 2;

    for (int start = 0; start < matrix->inputs; start += STRETCH) {
        int sums[2] = {0, 0};
        int sizes[2] = {0, 0};
        for (int input = start; input < start + STRETCH && input < matrix->inputs; input++) {
            packed[input / DEPTH * DEPTH * PANEL + input % DEPTH] = weights[input];
            sums[input / 2 % 2] += weights[input];
            sizes[input / 2 % 2] += abs(weights[input]);
        }
        for (int side = 0; side < 2; side++) {
            if (sizes[side] > MOST_SUM)
                return false;
            origins[start / STRETCH * PANEL * 2 + side] = (int16_t)(-INPUT_ZERO * sums[side]);
            matrix->origins[output] -= INPUT_ZERO * sums[side];
        }
    }
    return true;
}
