// The layers of toolkit.nn. Each reads its weights under the names that torch gives them.
#pragma once

#include "arrays.h"

enum { GATES = 3, MOST_DIRECTIONS = 2 };

typedef struct {
    const float *gain, *bias;
} Norm;

// A GRU cell.
typedef struct {
    Matrix from_input, from_state;
    int width;
} Cell;

typedef struct {
    Cell cells[MOST_DIRECTIONS];
    int directions;
    int width;           // of the directions' states, joined
    int projected_width; // of `project`'s rows
} Recurrent;

typedef struct {
    Matrix project, output;
} SelfAttention;

Norm read_norm(Arrays *arrays, const char *module, int width);
Cell read_cell(Arrays *arrays, const char *module, int inputs);
Recurrent read_recurrent(Arrays *arrays, const char *module, int inputs);
SelfAttention read_self_attention(Arrays *arrays, const char *module, int width);

Rows linear(Work *work, const Matrix *matrix, Rows inputs);
// Into rows whose stride covers whole panels.
void linear_into(Work *work, const Matrix *matrix, Rows inputs, Rows outputs);
void normalize(Work *work, Norm norm, Rows rows);

// W x + b for every gate and direction: the part of a recurrent layer that needs no state.
void project(Work *work, const Recurrent *layer, Rows inputs, Rows projected);
// The layer's states, from each position's row of `project`.
Rows recur_projected(Work *work, const Recurrent *layer, const float *const *projected, Sequences sequences);
Rows recur(Work *work, const Recurrent *layer, Rows inputs, Sequences sequences);
// Adds what each position attends to within its sequence.
void self_attend(Work *work, const SelfAttention *attention, Rows states, Sequences sequences);

// A pointer to each row.
const float **each_row(Work *work, Rows rows);
