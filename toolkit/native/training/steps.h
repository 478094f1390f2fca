// The steps of the scan, around an instruction set's product. The set's file defines, before it includes this:
//   TARGET, TILE_ROWS       the attribute that lets a function use the set, and the rows whose sums fit in registers
//   Number                  what buffers hold; `as_float` and `as_number` convert it
//   Lanes, LANE_COUNT       a register of float sums
//   multiply_add            sums + 32 bits of inputs × each lane's 32 bits of weights
#include "scan.h"

// A unit is the 32 bits that one lane multiplies at a time.
enum { PER_UNIT = 4 / sizeof(Number), TILE_PANELS = 3 };

// To about the last bit: 2ⁿ eʳ, with Taylor's series for the small rest r. Adding ROUNDER rounds to an integer.
INLINE TARGET float sigmoid(float x) {
    const float ROUNDER = 12582912.0f;
    x = x < -30 ? 30 : x > 30 ? -30 : -x; // which keeps a NaN
    float rounded = __builtin_fmaf(x, 1.44269504f, ROUNDER);
    float whole = rounded - ROUNDER;
    float rest = __builtin_fmaf(whole, 2.12194440e-4f, __builtin_fmaf(whole, -0.693359375f, x));
    static const float TERMS[] = {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1, 1};
    float series = 1.0f / 720;
    UNROLLED
    for (int term = 0; term < 6; term++)
        series = __builtin_fmaf(series, rest, TERMS[term]);
    uint32_t bits;
    float power;
    memcpy(&bits, &rounded, sizeof bits);
    bits = (bits + 127) << 23;
    memcpy(&power, &bits, sizeof power);
    return 1 / __builtin_fmaf(series, power, 1);
}

// To [panel][unit][lane][PER_UNIT]. The forward pass sums over the weight's columns, and the backward one its rows.
static TARGET void pack(const float *restrict weight, int width, bool backward, void *packed) {
    Number *restrict next = packed;
    size_t columns = (size_t)width;
    if (backward) {
        for (size_t first = 0; first < columns; first += LANE_COUNT)
            for (size_t row = 0; row < 3 * columns; row += PER_UNIT, next += LANE_COUNT * PER_UNIT)
                for (size_t lane = 0; lane < LANE_COUNT; lane++)
                    for (size_t i = 0; i < PER_UNIT; i++)
                        next[lane * PER_UNIT + i] = as_number(weight[(row + i) * columns + first + lane]);
        return;
    }
    for (size_t row = 0; row < 3 * columns; row++) {
        Number *panel = next + row / LANE_COUNT * LANE_COUNT * columns + row % LANE_COUNT * PER_UNIT;
        for (size_t first = 0; first < columns; first += SCAN_WIDTH_STEP) {
            Number some[SCAN_WIDTH_STEP];
            for (size_t i = 0; i < SCAN_WIDTH_STEP; i++)
                some[i] = as_number(weight[row * columns + first + i]);
            for (size_t i = 0; i < SCAN_WIDTH_STEP; i += PER_UNIT)
                memcpy(panel + (first + i) * LANE_COUNT, some + i, 4);
        }
    }
}

// sums (rows, outputs) += inputs (rows, depth) × weights
typedef struct {
    const Number *inputs, *weights;
    float *sums;
    size_t depth, outputs;
} Product;

INLINE TARGET void add_tile(Product product, size_t first_row, size_t rows, size_t first, size_t panels) {
    Lanes totals[TILE_ROWS][TILE_PANELS];
    float *sums = product.sums + first_row * product.outputs + first;
    UNROLLED
    for (size_t row = 0; row < rows; row++) {
        UNROLLED
        for (size_t panel = 0; panel < panels; panel++)
            memcpy(&totals[row][panel], sums + row * product.outputs + panel * LANE_COUNT, sizeof(Lanes));
    }
    for (size_t i = 0; i < product.depth; i += PER_UNIT) {
        Lanes weights[TILE_PANELS];
        UNROLLED
        for (size_t panel = 0; panel < panels; panel++)
            weights[panel] =
                *(const Lanes *)(product.weights + (first + panel * LANE_COUNT) * product.depth + i * LANE_COUNT);
        UNROLLED
        for (size_t row = 0; row < rows; row++) {
            float unit;
            memcpy(&unit, product.inputs + (first_row + row) * product.depth + i, sizeof unit);
            UNROLLED
            for (size_t panel = 0; panel < panels; panel++)
                totals[row][panel] = multiply_add(totals[row][panel], unit, weights[panel]);
        }
    }
    UNROLLED
    for (size_t row = 0; row < rows; row++) {
        UNROLLED
        for (size_t panel = 0; panel < panels; panel++)
            memcpy(sums + row * product.outputs + panel * LANE_COUNT, &totals[row][panel], sizeof(Lanes));
    }
}

INLINE TARGET void add_panels(Product product, size_t rows, size_t first, size_t panels) {
    size_t row = 0;
    for (; row + TILE_ROWS <= rows; row += TILE_ROWS)
        add_tile(product, row, TILE_ROWS, first, panels);
    for (; TILE_ROWS > 4 && row + 4 <= rows; row += 4)
        add_tile(product, row, 4, first, panels);
    for (; row + 2 <= rows; row += 2)
        add_tile(product, row, 2, first, panels);
    if (row < rows)
        add_tile(product, row, 1, first, panels);
}

static TARGET void add_product(Product product, size_t rows) {
    size_t first = 0;
    for (; first + TILE_PANELS * LANE_COUNT <= product.outputs; first += TILE_PANELS * LANE_COUNT)
        add_panels(product, rows, first, TILE_PANELS);
    for (; first + 2 * LANE_COUNT <= product.outputs; first += 2 * LANE_COUNT)
        add_panels(product, rows, first, 2);
    if (first < product.outputs)
        add_panels(product, rows, first, 1);
}

// A block's first row among (D, T, B), and among (T, D, B).
static size_t by_direction(const Scan *scan, ScanBlock block, int step) {
    return ((size_t)block.direction * (size_t)scan->steps + (size_t)step) * (size_t)scan->rows + (size_t)block.first;
}

static size_t by_step(const Scan *scan, ScanBlock block, int step) {
    return ((size_t)step * (size_t)scan->directions + (size_t)block.direction) * (size_t)scan->rows +
           (size_t)block.first;
}

// One row's step. `gates` comes as U h + b, and leaves with the two gates in the place of their parts.
INLINE TARGET void step_forward(const Number *restrict projected, const Number *restrict previous,
                                float *restrict gates, float *restrict candidate, Number *restrict state,
                                size_t width) {
    for (size_t i = 0; i < 2 * width; i++)
        gates[i] = sigmoid(as_float(projected[i]) + gates[i]);
    for (size_t i = 0; i < width; i++) {
        candidate[i] = 2 * sigmoid(2 * (as_float(projected[2 * width + i]) + gates[i] * gates[2 * width + i])) - 1;
        state[i] = as_number(candidate[i] + gates[width + i] * (as_float(previous[i]) - candidate[i]));
    }
}

INLINE TARGET void store(Number *restrict numbers, const float *restrict floats, size_t count) {
    for (size_t i = 0; i < count; i++)
        numbers[i] = as_number(floats[i]);
}

static TARGET void forward(const Scan *scan, ScanBlock block) {
    size_t width = (size_t)scan->width;
    size_t rows = (size_t)block.count;
    float *candidate = block.scratch + rows * 3 * width;
    const Number *previous = (const Number *)scan->initial + by_step(scan, block, 0) * width;
    for (int step = 0; step < scan->steps; step++) {
        for (size_t row = 0; row < rows; row++)
            memcpy(block.scratch + row * 3 * width, scan->bias + (size_t)block.direction * 3 * width,
                   3 * width * sizeof(float));
        add_product((Product){previous, block.packed, block.scratch, width, 3 * width}, rows);

        size_t first = by_direction(scan, block, step);
        Number *states = (Number *)scan->states + by_step(scan, block, step) * width;
        for (size_t row = 0; row < rows; row++) {
            float *gates = block.scratch + row * 3 * width;
            const Number *projected = (const Number *)scan->projected + (first + row) * 3 * width;
            step_forward(projected, previous + row * width, gates, candidate, states + row * width, width);
            if (scan->gates) {
                store((Number *)scan->gates + (first + row) * 4 * width, gates, 3 * width);
                store((Number *)scan->gates + ((first + row) * 4 + 3) * width, candidate, width);
            }
        }
        if (scan->previous)
            memcpy((Number *)scan->previous + first * width, previous, rows * width * sizeof(Number));
        previous = states;
    }
}

// One row's step back. `carried` is the state's gradient from the later steps, and leaves as its direct part.
INLINE TARGET void step_backward(const Number *restrict gates, const Number *restrict previous,
                                 const Number *restrict d_output, float *restrict carried, Number *restrict d_projected,
                                 Number *restrict d_recurrent, size_t width) {
    INDEPENDENT
    for (size_t i = 0; i < width; i++) {
        float reset = as_float(gates[i]);
        float update = as_float(gates[width + i]);
        float recurrent = as_float(gates[2 * width + i]);
        float candidate = as_float(gates[3 * width + i]);
        float d_state = carried[i] + as_float(d_output[i]);
        float d_candidate = d_state * (1 - update) * (1 - candidate * candidate);
        float d_update = d_state * (as_float(previous[i]) - candidate) * update * (1 - update);
        d_projected[i] = d_recurrent[i] = as_number(d_candidate * recurrent * reset * (1 - reset));
        d_projected[width + i] = d_recurrent[width + i] = as_number(d_update);
        d_projected[2 * width + i] = as_number(d_candidate);
        d_recurrent[2 * width + i] = as_number(d_candidate * reset);
        carried[i] = d_state * update;
    }
}

static TARGET void backward(const Scan *scan, ScanBlock block) {
    size_t width = (size_t)scan->width;
    size_t rows = (size_t)block.count;
    float *carried = memset(block.scratch, 0, rows * width * sizeof(float));
    for (int step = scan->steps - 1; step >= 0; step--) {
        size_t first = by_direction(scan, block, step);
        Number *d_recurrent = (Number *)scan->d_recurrent + first * 3 * width;
        for (size_t row = 0; row < rows; row++)
            step_backward((const Number *)scan->gates + (first + row) * 4 * width,
                          (const Number *)scan->previous + (first + row) * width,
                          (const Number *)scan->d_states + (by_step(scan, block, step) + row) * width,
                          carried + row * width, (Number *)scan->d_projected + (first + row) * 3 * width,
                          d_recurrent + row * 3 * width, width);
        add_product((Product){d_recurrent, block.packed, carried, 3 * width, width}, rows);
    }
    store((Number *)scan->d_initial + by_step(scan, block, 0) * width, carried, rows * width);
}

#define SCAN_KERNELS(name) {name, sizeof(Number), pack, forward, backward}
