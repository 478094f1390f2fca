#include "rows.h"

#include <math.h>
#include <string.h>

Rows new_rows(Work *work, int count, int width) {
    int stride = round_up(width, PANEL);
    return (Rows){allocate(work->arena, (size_t)count, (size_t)stride * sizeof(float)), count, width, stride};
}

Rows zero_rows(Work *work, int count, int width) {
    int stride = round_up(width, PANEL);
    return (Rows){allocate_zeros(work->arena, (size_t)count, (size_t)stride * sizeof(float)), count, width, stride};
}

Sequences some_sequences(Work *work, Sequences sequences, int first, int count) {
    int *starts = NEW(work->arena, int, count + 1);
    for (int i = 0; i <= count; i++)
        starts[i] = sequences.starts[first + i] - sequences.starts[first];
    return (Sequences){starts, count};
}

Sequences next_batch(Work *work, Sequences sequences, int first, int rows) {
    int stop = first + 1;
    while (stop < sequences.count && sequences.starts[stop + 1] - sequences.starts[first] <= rows)
        stop++;
    return some_sequences(work, sequences, first, stop - first);
}

void copy_floats(float *target, const float *source, int count) {
    memcpy(target, source, (size_t)count * sizeof(float));
}

void copy_rows(Rows target, Rows source) {
    for (int row = 0; row < source.count; row++)
        copy_floats(row_at(target, row), row_at(source, row), source.width);
}

void add_rows(Work *work, Rows target, Rows others, float scale) {
    for (int row = 0; row < target.count; row++)
        work->kernels->add_scaled(row_at(target, row), row_at(others, row), scale, target.width);
}

void multiply_rows(Work *work, Rows a, Rows b, Rows products) {
    for (int row = 0; row < a.count; row++)
        work->kernels->pairwise_products(row_at(a, row), row_at(b, row), row_at(products, row), a.width);
}

void relu(Work *work, Rows rows) {
    for (int row = 0; row < rows.count; row++)
        work->kernels->relu(row_at(rows, row), rows.width);
}

void add_to_each(Work *work, Rows target, const float *row) {
    for (int index = 0; index < target.count; index++)
        work->kernels->add_scaled(row_at(target, index), row, 1, target.width);
}

Rows gathered(Work *work, const float *const *rows, int count, int first, int width) {
    Rows all = new_rows(work, count, width);
    for (int row = 0; row < count; row++)
        copy_floats(row_at(all, row), rows[row] + first, width);
    return all;
}

Rows joined(Work *work, const Rows *parts, int count) {
    int width = 0;
    for (int part = 0; part < count; part++)
        width += parts[part].width;
    Rows all = new_rows(work, parts[0].count, width);
    int column = 0;
    for (int part = 0; part < count; part++) {
        copy_rows(some_columns(all, column, parts[part].width), parts[part]);
        column += parts[part].width;
    }
    return all;
}

Rows transposed(Work *work, Rows rows, float scale) {
    Rows columns = zero_rows(work, rows.width, round_up(rows.count, PANEL));
    for (int row = 0; row < rows.count; row++)
        for (int column = 0; column < rows.width; column++)
            row_at(columns, column)[row] = scale * row_at(rows, row)[column];
    return columns;
}

Rows dot_products(Work *work, Rows queries, Rows transposed_keys, int key_count) {
    Rows scores = new_rows(work, queries.count, key_count);
    work->kernels->combine(queries, transposed_keys, scores);
    return scores;
}

void softmax_rows(Work *work, Rows scores) {
    // Whole panels are quicker than a ragged end, and the filling gets no weight.
    int filled = round_up(scores.width, PANEL);
    for (int row = 0; row < scores.count; row++)
        for (int column = scores.width; column < filled; column++)
            row_at(scores, row)[column] = -INFINITY;
    for (int row = 0; row < scores.count; row++)
        work->kernels->softmax(row_at(scores, row), filled);
}

void weighted_mean(Work *work, Rows scores, Rows values, Rows mean) {
    Rows weights = some_columns(transposed(work, scores, 1), 0, scores.count);
    softmax_rows(work, weights);
    work->kernels->combine(weights, values, mean);
}
