// Rows of floats, and what is done to them without weights.
#pragma once

#include "../kernels/kernels.h"
#include "arena.h"

// What a computation runs with. The arena holds its intermediate results.
typedef struct {
    Arena *arena;
    const Kernels *kernels;
} Work;

// Sequences laid end to end, with no padding: the i-th has the rows from starts[i] to starts[i + 1], and at least one.
typedef struct {
    const int *starts;
    int count;
} Sequences;

// Not initialized. The stride is rounded up to whole panels.
Rows new_rows(Work *work, int count, int width);
Rows zero_rows(Work *work, int count, int width);

static inline Rows some_rows(Rows rows, int first, int count) {
    return (Rows){row_at(rows, first), count, rows.width, rows.stride};
}

static inline Rows some_columns(Rows rows, int first, int width) {
    return (Rows){rows.data + first, rows.count, width, rows.stride};
}

static inline int length_of(Sequences sequences, int index) {
    return sequences.starts[index + 1] - sequences.starts[index];
}

static inline Rows sequence_rows(Rows rows, Sequences sequences, int index) {
    return some_rows(rows, sequences.starts[index], length_of(sequences, index));
}

static inline int total_length(Sequences sequences) {
    return sequences.starts[sequences.count];
}

static inline int at_most(int number, int most) {
    return number < most ? number : most;
}

static inline int at_least(int number, int least) {
    return number > least ? number : least;
}

// The sequences from `first` on that have about `rows` rows together, or else that one alone. They start at row 0.
Sequences next_batch(Work *work, Sequences sequences, int first, int rows);
Sequences some_sequences(Work *work, Sequences sequences, int first, int count);

void copy_floats(float *target, const float *source, int count);
void copy_rows(Rows target, Rows source);
void add_rows(Work *work, Rows target, Rows others, float scale);
void multiply_rows(Work *work, Rows a, Rows b, Rows products);
void relu(Work *work, Rows rows);
// Adds the same `row` to each.
void add_to_each(Work *work, Rows target, const float *row);
// Columns from `first` on of the rows that are pointed to.
Rows gathered(Work *work, const float *const *rows, int count, int first, int width);
// The parts side by side.
Rows joined(Work *work, const Rows *parts, int count);
// Times `scale`, and filled up with columns of zeros to whole panels.
Rows transposed(Work *work, Rows rows, float scale);
// (queries.count, key_count): each query's dot product with each key, from keys that are `transposed`.
Rows dot_products(Work *work, Rows queries, Rows transposed_keys, int key_count);
// Of each row of `dot_products`.
void softmax_rows(Work *work, Rows scores);
// Into one row, by the softmax of a column of scores.
void weighted_mean(Work *work, Rows scores, Rows values, Rows mean);
