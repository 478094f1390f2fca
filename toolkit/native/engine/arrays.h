// Named arrays, of a model or of one call, as the engine's structures. Every type, shape and index is checked here.
#pragma once

#include "rows.h"

typedef enum { INT8, INT32, FLOAT32 } Type;

// ANY in a shape is any size. No layer is wider than MOST_WIDTH, so its sums of products fit in 32 bits.
enum { ANY = -1, MOST_WIDTH = 1 << 15, MOST_ROWS = 1 << 27 };

// A contiguous array. One with a single axis has one column.
typedef struct {
    const char *name;
    void *data;
    Type type;
    int rows, columns;
    bool writable;
} Array;

// What is made from the arrays is allocated in `arena`.
typedef struct {
    Arena *arena;
    const Array *items;
    int count;
} Arrays;

// A table of 8-bit rows with a scale each, for looking up.
typedef struct {
    const char *name;
    const int8_t *values;
    const float *scales;
    int rows, width;
} Table;

// Whole numbers that were checked. They are a copy, so nothing can change them afterwards.
typedef struct {
    const int32_t *values;
    int rows, columns;
} Indices;

// A name from a format, as printf writes it.
const char *named(Arrays *arrays, const char *format, ...);
bool has_array(Arrays *arrays, const char *name);
Array read_array(Arrays *arrays, const char *name, Type type, int rows, int columns);
Array writable_array(Arrays *arrays, const char *name, Type type, int rows, int columns);
Rows read_rows(Arrays *arrays, const char *name, int rows, int columns);
Rows writable_rows(Arrays *arrays, const char *name, int rows, int columns);
// `count` finite numbers.
const float *read_floats(Arrays *arrays, const char *name, int count);
int read_number(Arrays *arrays, const char *name, int least, int most);
// From 0 to below `limit`.
Indices read_indices(Arrays *arrays, const char *name, int rows, int columns, int limit);
// From an array of their lengths.
Sequences read_sequences(Arrays *arrays, const char *name);

Table read_table(Arrays *arrays, const char *name, int rows, int width);
// target += scale × the table's row
// Asks for a row ahead of its use, since a large table lies far from the core.
void prefetch_table_row(const Table *table, int row);
void add_table_row(Work *work, float *target, const Table *table, int row, float scale);

// The `count` rows of a table that are `chosen`, or its first for NULL. `bias` has a number for each row, or is NULL.
Matrix as_matrix(Arena *arena, const Table *table, const float *bias, const int32_t *chosen, int count);
// The weights `name`, (outputs, inputs), with the bias of that name, or with none for NULL.
Matrix read_matrix(Arrays *arrays, const char *name, const char *bias, int outputs, int inputs);
// A torch Linear: `module`.weight, and `module`.bias if there is one.
Matrix read_linear(Arrays *arrays, const char *module, int outputs, int inputs);
