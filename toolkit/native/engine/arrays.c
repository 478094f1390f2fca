#include "arrays.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { NAME_BYTES = 128 };

const char *named(Arrays *arrays, const char *format, ...) {
    char *name = NEW(arrays->arena, char, NAME_BYTES);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, NAME_BYTES, format, arguments);
    va_end(arguments);
    return name;
}

static const Array *find(Arrays *arrays, const char *name) {
    for (int i = 0; i < arrays->count; i++)
        if (!strcmp(arrays->items[i].name, name))
            return &arrays->items[i];
    return NULL;
}

bool has_array(Arrays *arrays, const char *name) {
    return find(arrays, name);
}

Array read_array(Arrays *arrays, const char *name, Type type, int rows, int columns) {
    const Array *array = find(arrays, name);
    if (!array)
        fail(arrays->arena, "%s is missing", name);
    if (array->type != type)
        fail(arrays->arena, "%s holds the wrong type of number", name);
    if ((rows != ANY && array->rows != rows) || (columns != ANY && array->columns != columns))
        fail(arrays->arena, "%s is %d by %d, which doesn't fit the other arrays", name, array->rows, array->columns);
    return *array;
}

Array writable_array(Arrays *arrays, const char *name, Type type, int rows, int columns) {
    Array array = read_array(arrays, name, type, rows, columns);
    if (!array.writable)
        fail(arrays->arena, "%s can't be written to", name);
    return array;
}

static Rows as_rows(Array array) {
    return (Rows){array.data, array.rows, array.columns, array.columns};
}

Rows read_rows(Arrays *arrays, const char *name, int rows, int columns) {
    return as_rows(read_array(arrays, name, FLOAT32, rows, columns));
}

Rows writable_rows(Arrays *arrays, const char *name, int rows, int columns) {
    return as_rows(writable_array(arrays, name, FLOAT32, rows, columns));
}

const float *read_floats(Arrays *arrays, const char *name, int count) {
    const float *values = read_array(arrays, name, FLOAT32, count, 1).data;
    for (int i = 0; i < count; i++)
        if (!isfinite(values[i]))
            fail(arrays->arena, "%s holds a number that isn't finite", name);
    return values;
}

int read_number(Arrays *arrays, const char *name, int least, int most) {
    int number = *(const int32_t *)read_array(arrays, name, INT32, 1, 1).data;
    if (number < least || number > most)
        fail(arrays->arena, "%s is %d, and must be from %d to %d", name, number, least, most);
    return number;
}

Indices read_indices(Arrays *arrays, const char *name, int rows, int columns, int limit) {
    Array array = read_array(arrays, name, INT32, rows, columns);
    size_t count = (size_t)array.rows * (size_t)array.columns;
    int32_t *values = NEW(arrays->arena, int32_t, count);
    for (size_t i = 0; i < count; i++) {
        values[i] = ((const int32_t *)array.data)[i];
        if (values[i] < 0 || values[i] >= limit)
            fail(arrays->arena, "%s holds %d, which is not from 0 to %d", name, values[i], limit - 1);
    }
    return (Indices){values, array.rows, array.columns};
}

Sequences read_sequences(Arrays *arrays, const char *name) {
    Indices lengths = read_indices(arrays, name, ANY, 1, MOST_ROWS);
    int *starts = ZEROS(arrays->arena, int, lengths.rows + 1);
    for (int i = 0; i < lengths.rows; i++) {
        starts[i + 1] = starts[i] + lengths.values[i];
        if (!lengths.values[i] || starts[i + 1] > MOST_ROWS)
            fail(arrays->arena, "%s holds a length of 0, or adds up to too many", name);
    }
    return (Sequences){starts, lengths.rows};
}

Table read_table(Arrays *arrays, const char *name, int rows, int width) {
    Array array = read_array(arrays, name, INT8, rows, width);
    if (!array.rows || !array.columns || array.columns > MOST_WIDTH)
        fail(arrays->arena, "%s is empty or too wide", name);
    const float *scales = read_floats(arrays, named(arrays, "%s.scale", name), array.rows);
    return (Table){array.name, array.data, scales, array.rows, array.columns};
}

static const int8_t *table_row(const Table *table, int row) {
    return table->values + (size_t)row * (size_t)table->width;
}

void prefetch_table_row(const Table *table, int row) {
    PREFETCH(table->scales + row);
    for (int i = 0; i < table->width; i += CACHE_LINE)
        PREFETCH(table_row(table, row) + i);
}

void add_table_row(Work *work, float *target, const Table *table, int row, float scale) {
    work->kernels->add_scaled_bytes(target, table_row(table, row), scale * table->scales[row], table->width);
}

Matrix as_matrix(Arena *arena, const Table *table, const float *bias, const int32_t *chosen, int count) {
    size_t outputs = (size_t)round_up(count, PANEL);
    size_t depth = (size_t)round_up(table->width, STRETCH);
    Matrix matrix = {
        .inputs = table->width,
        .outputs = count,
        .weights = allocate_zeros(arena, outputs, depth),
        .origins = ZEROS(arena, int32_t, outputs),
        .stretch_origins = allocate_zeros(arena, outputs, depth / STRETCH * 2 * sizeof(int16_t)),
        .scales = ZEROS(arena, float, outputs),
        .bias = ZEROS(arena, float, outputs),
    };
    for (int output = 0; output < count; output++) {
        int row = chosen ? chosen[output] : output;
        matrix.scales[output] = table->scales[row];
        matrix.bias[output] = bias ? bias[row] : 0;
        if (!pack_weights(&matrix, output, table_row(table, row)))
            fail(arena, "row %d of %s is too large for sums in 16 bits", row, table->name);
    }
    return matrix;
}

Matrix read_matrix(Arrays *arrays, const char *name, const char *bias, int outputs, int inputs) {
    Table table = read_table(arrays, name, outputs, inputs);
    return as_matrix(arrays->arena, &table, bias ? read_floats(arrays, bias, table.rows) : NULL, NULL, table.rows);
}

Matrix read_linear(Arrays *arrays, const char *module, int outputs, int inputs) {
    const char *bias = named(arrays, "%s.bias", module);
    if (!has_array(arrays, bias))
        bias = NULL;
    return read_matrix(arrays, named(arrays, "%s.weight", module), bias, outputs, inputs);
}
