#include "layers.h"

#include <math.h>
#include <stdlib.h>

enum { HEADS = 2, HEAD_WIDTH = 32 };
// Long inputs are worked on in blocks of rows, which bounds the memory and keeps it in the cache.
enum { BLOCK_ROWS = 96 };

Norm read_norm(Arrays *arrays, const char *module, int width) {
    return (Norm){read_floats(arrays, named(arrays, "%s.weight", module), width),
                  read_floats(arrays, named(arrays, "%s.bias", module), width)};
}

Cell read_cell(Arrays *arrays, const char *module, int inputs) {
    const char *from_state = named(arrays, "%s.core.weight_hh_l0", module);
    const char *from_input = named(arrays, "%s.core.weight_ih_l0", module);
    const char *state_bias = named(arrays, "%s.core.bias_hh_l0", module);
    const char *input_bias = named(arrays, "%s.core.bias_ih_l0", module);
    int width = read_table(arrays, from_state, ANY, ANY).width;
    return (Cell){
        .from_input = read_matrix(arrays, from_input, input_bias, GATES * width, inputs),
        .from_state = read_matrix(arrays, from_state, state_bias, GATES * width, width),
        .width = width,
    };
}

// The columns of `project` that a direction has. They are whole panels, so that each product can write its own.
static int direction_columns(const Recurrent *layer) {
    return round_up(GATES * layer->cells[0].width, PANEL);
}

Recurrent read_recurrent(Arrays *arrays, const char *module, int inputs) {
    Recurrent layer = {.directions = 1};
    layer.cells[0] = read_cell(arrays, named(arrays, "%s.directions.0", module), inputs);
    if (has_array(arrays, named(arrays, "%s.directions.1.core.weight_hh_l0", module))) {
        layer.cells[layer.directions++] = read_cell(arrays, named(arrays, "%s.directions.1", module), inputs);
        if (layer.cells[1].width != layer.cells[0].width)
            fail(arrays->arena, "the directions of %s differ in width", module);
    }
    layer.width = layer.directions * layer.cells[0].width;
    layer.projected_width = layer.directions * direction_columns(&layer);
    return layer;
}

SelfAttention read_self_attention(Arrays *arrays, const char *module, int width) {
    return (SelfAttention){
        .project = read_linear(arrays, named(arrays, "%s.project", module), 3 * HEADS * HEAD_WIDTH, width),
        .output = read_linear(arrays, named(arrays, "%s.output", module), width, HEADS * HEAD_WIDTH),
    };
}

static Quantized quantized(Work *work, Rows rows) {
    int depth = round_up(rows.width, STRETCH);
    Quantized bytes = {
        .data = allocate(work->arena, (size_t)rows.count, (size_t)depth),
        .scales = NEW(work->arena, float, rows.count),
        .count = rows.count,
        .depth = depth,
    };
    work->kernels->quantize(rows, bytes);
    return bytes;
}

// The inputs are quantized once for all the matrices, whose outputs begin `columns` apart.
static void multiply_by_each(Work *work, const Matrix *const *matrices, int matrix_count, int columns, Rows inputs,
                             Rows outputs) {
    for (int first = 0; first < inputs.count; first += BLOCK_ROWS) {
        Mark start = mark(work->arena);
        int count = at_most(inputs.count - first, BLOCK_ROWS);
        Quantized block = quantized(work, some_rows(inputs, first, count));
        for (int i = 0; i < matrix_count; i++)
            work->kernels->multiply(matrices[i], block,
                                    some_columns(some_rows(outputs, first, count), i * columns, columns));
        release(work->arena, start);
    }
}

void linear_into(Work *work, const Matrix *matrix, Rows inputs, Rows outputs) {
    multiply_by_each(work, &matrix, 1, outputs.width, inputs, outputs);
}

Rows linear(Work *work, const Matrix *matrix, Rows inputs) {
    Rows outputs = new_rows(work, inputs.count, matrix->outputs);
    linear_into(work, matrix, inputs, outputs);
    return outputs;
}

void normalize(Work *work, Norm norm, Rows rows) {
    for (int row = 0; row < rows.count; row++)
        work->kernels->layer_norm(row_at(rows, row), norm.gain, norm.bias, rows.width);
}

const float **each_row(Work *work, Rows rows) {
    const float **pointers = NEW(work->arena, const float *, rows.count);
    for (int row = 0; row < rows.count; row++)
        pointers[row] = row_at(rows, row);
    return pointers;
}

// Moves each state on by one step, from its row of W x + b.
static void step_cell(Work *work, const Cell *cell, const float *const *projected, Rows states) {
    Mark start = mark(work->arena);
    Rows from_state = linear(work, &cell->from_state, states);
    for (int row = 0; row < states.count; row++) {
        const char *next = (const char *)projected[at_most(row + 1, states.count - 1)];
        for (size_t i = 0; i < (size_t)from_state.width * sizeof(float); i += CACHE_LINE)
            PREFETCH(next + i);
        work->kernels->gru_gates(projected[row], row_at(from_state, row), row_at(states, row), cell->width);
    }
    release(work->arena, start);
}

void project(Work *work, const Recurrent *layer, Rows inputs, Rows projected) {
    const Matrix *matrices[] = {&layer->cells[0].from_input, &layer->cells[1].from_input};
    multiply_by_each(work, matrices, layer->directions, direction_columns(layer), inputs, projected);
}

typedef struct {
    int start, length;
} Stretch;

static int longer_first(const void *a, const void *b) {
    return ((const Stretch *)b)->length - ((const Stretch *)a)->length;
}

static int position_at(Stretch stretch, int step, bool backward) {
    return stretch.start + (backward ? stretch.length - 1 - step : step);
}

// All sequences step together, longest first, so that those still running are always the first rows of `states`.
static void run_direction(Work *work, const Recurrent *layer, bool backward, const float *const *projected,
                          const Stretch *stretches, int running, Rows outputs) {
    const Cell *cell = &layer->cells[backward];
    Rows states = zero_rows(work, running, cell->width);
    const float **inputs = NEW(work->arena, const float *, running);
    for (int step = 0;; step++) {
        while (running > 0 && stretches[running - 1].length <= step)
            running--;
        if (!running)
            return;
        for (int row = 0; row < running; row++)
            inputs[row] = projected[position_at(stretches[row], step, backward)] + backward * direction_columns(layer);
        step_cell(work, cell, inputs, some_rows(states, 0, running));
        for (int row = 0; row < running; row++) {
            float *output = row_at(outputs, position_at(stretches[row], step, backward));
            copy_floats(output + backward * cell->width, row_at(states, row), cell->width);
        }
    }
}

static void run_layer(Work *work, const Recurrent *layer, const float *const *projected, Sequences sequences,
                      Rows outputs) {
    Stretch *stretches = NEW(work->arena, Stretch, sequences.count);
    for (int i = 0; i < sequences.count; i++)
        stretches[i] = (Stretch){sequences.starts[i], length_of(sequences, i)};
    qsort(stretches, (size_t)sequences.count, sizeof(Stretch), longer_first);
    for (int direction = 0; direction < layer->directions; direction++)
        run_direction(work, layer, direction, projected, stretches, sequences.count, outputs);
}

Rows recur_projected(Work *work, const Recurrent *layer, const float *const *projected, Sequences sequences) {
    Rows outputs = new_rows(work, total_length(sequences), layer->width);
    run_layer(work, layer, projected, sequences, outputs);
    return outputs;
}

Rows recur(Work *work, const Recurrent *layer, Rows inputs, Sequences sequences) {
    Rows outputs = new_rows(work, inputs.count, layer->width);
    Mark start = mark(work->arena);
    Rows projected = new_rows(work, inputs.count, layer->projected_width);
    project(work, layer, inputs, projected);
    run_layer(work, layer, each_row(work, projected), sequences, outputs);
    release(work->arena, start);
    return outputs;
}

// One head within one sequence. `projected` holds all heads' queries, then their keys, then their values.
static void attend(Work *work, Rows projected, int head, Rows mixed) {
    Mark start = mark(work->arena);
    Rows queries = some_columns(projected, head * HEAD_WIDTH, HEAD_WIDTH);
    Rows keys = some_columns(projected, (HEADS + head) * HEAD_WIDTH, HEAD_WIDTH);
    Rows values = some_columns(projected, (2 * HEADS + head) * HEAD_WIDTH, HEAD_WIDTH);
    Rows transposed_keys = transposed(work, keys, 1 / sqrtf(HEAD_WIDTH));
    for (int first = 0; first < queries.count; first += BLOCK_ROWS) {
        Mark block_start = mark(work->arena);
        int count = at_most(queries.count - first, BLOCK_ROWS);
        Rows weights = dot_products(work, some_rows(queries, first, count), transposed_keys, keys.count);
        softmax_rows(work, weights);
        work->kernels->combine(weights, values, some_rows(mixed, first, count));
        release(work->arena, block_start);
    }
    release(work->arena, start);
}

void self_attend(Work *work, const SelfAttention *attention, Rows states, Sequences sequences) {
    Mark start = mark(work->arena);
    Rows projected = linear(work, &attention->project, states);
    Rows mixed = new_rows(work, states.count, HEADS * HEAD_WIDTH);
    for (int i = 0; i < sequences.count; i++)
        for (int head = 0; head < HEADS; head++)
            attend(work, sequence_rows(projected, sequences, i), head,
                   some_columns(sequence_rows(mixed, sequences, i), head * HEAD_WIDTH, HEAD_WIDTH));
    add_rows(work, states, linear(work, &attention->output, mixed), 1);
    release(work->arena, start);
}
