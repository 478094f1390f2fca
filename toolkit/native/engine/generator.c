#include "generator.h"

#include <math.h>
#include <string.h>

enum { POINTER_WIDTH = 128, MOST_HEADS = 16, MOST_ODDS = 30, BATCH_PIECES = 256 };

Generator read_generator(Arrays *arrays) {
    Generator head = {.backbone = read_backbone(arrays)};
    int embedding = head.backbone.embedding.width;
    int width = head.backbone.width;
    head.own_layer = read_own_layer(arrays, &head.backbone, width + embedding);
    head.pieces = head.backbone.embedding.pieces;
    if (has_array(arrays, "pieces.weight"))
        head.pieces = read_table(arrays, "pieces.weight", head.pieces.rows, embedding);
    head.norm = read_norm(arrays, "norm", embedding);
    head.shortlist = read_shortlist(arrays, &head.pieces);

    head.first = read_cell(arrays, "decoder.first", embedding);
    int hidden = head.first.width;
    head.second = read_cell(arrays, "decoder.second", hidden + width);
    head.state_width = 2 * hidden;
    head.bridge = read_linear(arrays, "bridge", head.state_width, width);
    head.query = read_linear(arrays, "decoder.alignment.query", hidden, hidden);
    head.key = read_linear(arrays, "decoder.alignment.key", hidden, width);
    head.heads = read_number(arrays, "heads", 1, MOST_HEADS);
    if (head.second.width != hidden || hidden % head.heads || width % head.heads)
        fail(arrays->arena, "the decoder's cells differ in width, or its heads don't divide the widths");

    head.maxout_of_piece = read_linear(arrays, "maxout.of_piece", 2 * embedding, embedding);
    head.maxout = read_linear(arrays, "maxout.linear", 2 * embedding, hidden + width);
    head.copies = has_array(arrays, "pointer.key.weight");
    if (head.copies) {
        head.pointer_key = read_linear(arrays, "pointer.key", POINTER_WIDTH, width);
        head.pointer_query = read_linear(arrays, "pointer.query", POINTER_WIDTH, hidden + width);
        head.pointer_gates = read_linear(arrays, "pointer.gates", 2, hidden + width);
    }
    return head;
}

int memory_width(const Generator *generator) {
    return generator->backbone.width + generator->key.outputs + generator->pointer_key.outputs;
}

Memory memory_in(const Generator *generator, float *space, const int32_t *pieces, int length) {
    int places = round_up(length, PANEL);
    Rows keys = {space, generator->key.outputs, places, places};
    Rows pointer_keys = {row_at(keys, keys.count), generator->pointer_key.outputs, places, places};
    Rows states = {row_at(pointer_keys, pointer_keys.count), length, generator->backbone.width,
                   generator->backbone.width};
    return (Memory){states, keys, pointer_keys, pieces};
}

// The pooled vector, and each direction's state after it has read the whole source.
static Rows summaries(Work *work, const Backbone *backbone, Encoded encoded, Sequences sources) {
    int forward = backbone->layers[0].cells[0].width;
    for (int i = 0; i < sources.count; i++) {
        float *summary = row_at(encoded.pooled, i);
        const float *first = row_at(encoded.states, sources.starts[i]);
        const float *last = row_at(encoded.states, sources.starts[i + 1] - 1);
        work->kernels->add_scaled(summary, last, 1, forward);
        work->kernels->add_scaled(summary + forward, first + forward, 1, backbone->width - forward);
    }
    return encoded.pooled;
}

static void read_batch(Work *work, const Generator *generator, Positions positions, Sequences sources,
                       const Memory *memories, Rows states) {
    const Backbone *backbone = &generator->backbone;
    Rows embedded = embed(work, &backbone->embedding, positions, 1);
    Encoded encoded = encode(work, backbone, embedded, sources);
    if (generator->own_layer.directions) {
        Rows both = joined(work, (Rows[]){encoded.states, embedded}, 2);
        add_rows(work, encoded.states, recur(work, &generator->own_layer, both, sources), 1);
    }
    Rows keys = linear(work, &generator->key, encoded.states);
    Rows pointer_keys =
        generator->copies ? linear(work, &generator->pointer_key, encoded.states) : some_columns(keys, 0, 0);
    float scale = 1 / sqrtf((float)(keys.width / generator->heads));
    for (int i = 0; i < sources.count; i++) {
        copy_rows(memories[i].states, sequence_rows(encoded.states, sources, i));
        copy_rows(memories[i].keys, transposed(work, sequence_rows(keys, sources, i), scale));
        copy_rows(memories[i].pointer_keys,
                  transposed(work, sequence_rows(pointer_keys, sources, i), 1 / sqrtf(POINTER_WIDTH)));
    }
    copy_rows(states, linear(work, &generator->bridge, summaries(work, backbone, encoded, sources)));
    for (int i = 0; i < states.count; i++)
        work->kernels->tanh(row_at(states, i), states.width);
}

void read_sources(Work *work, const Generator *generator, Positions positions, Sequences sources,
                  const Memory *memories, Rows states) {
    for (int first = 0; first < sources.count;) {
        Mark start = mark(work->arena);
        Sequences batch = next_batch(work, sources, first, BATCH_PIECES);
        Positions own = some_positions(positions, sources.starts[first], total_length(batch));
        read_batch(work, generator, own, batch, memories + first, some_rows(states, first, batch.count));
        first += batch.count;
        release(work->arena, start);
    }
}

// All that depends on the previous piece alone is cached: its part of the first cell's gates, then of the maxout.
static int maxout_column(const Generator *generator) {
    return round_up(generator->first.from_input.outputs, PANEL);
}

static void project_pieces(Work *work, const void *context, const Word *pieces, Rows projected) {
    const Generator *generator = context;
    Rows embedded = zero_rows(work, projected.count, generator->pieces.width);
    for (int row = 0; row < embedded.count; row++)
        add_table_row(work, row_at(embedded, row), &generator->pieces, (int)pieces[row].chars[0], 1);
    normalize(work, generator->norm, embedded);
    linear_into(work, &generator->first.from_input, embedded, projected);
    linear_into(work, &generator->maxout_of_piece, embedded,
                some_columns(projected, maxout_column(generator), generator->maxout_of_piece.outputs));
}

static const float **projected_pieces(Work *work, const Generator *generator, Cache *cache, Stepping hypotheses) {
    int count = hypotheses.states.count;
    Word *keys = NEW(work->arena, Word, count);
    for (int row = 0; row < count; row++)
        keys[row] = (Word){(const uint32_t *)hypotheses.previous + row, 1};
    int width = maxout_column(generator) + generator->maxout_of_piece.outputs;
    return cached_rows(work, cache, keys, count, width, project_pieces, generator);
}

// How many hypotheses from `first` on have the same source.
static int sharing(Stepping hypotheses, int first) {
    int stop = first + 1;
    while (stop < hypotheses.states.count && hypotheses.memories[stop] == hypotheses.memories[first])
        stop++;
    return stop - first;
}

// Children of one hypothesis have the same state, so its product with the cell's weights is worked out once.
static void step_siblings(Work *work, const Cell *cell, const float *const *projected, Stepping hypotheses,
                          Rows states) {
    Rows distinct = some_rows(new_rows(work, states.count, states.width), 0, 0);
    int *places = NEW(work->arena, int, states.count);
    for (int row = 0, first_of_source = 0; row < states.count; row++) {
        if (row && hypotheses.memories[row] != hypotheses.memories[row - 1])
            first_of_source = distinct.count;
        int place = first_of_source;
        while (place < distinct.count &&
               memcmp(row_at(distinct, place), row_at(states, row), (size_t)states.width * sizeof(float)))
            place++;
        if (place == distinct.count)
            copy_floats(row_at(distinct, distinct.count++), row_at(states, row), states.width);
        places[row] = place;
    }
    Rows from_states = linear(work, &cell->from_state, distinct);
    float *from_state = NEW(work->arena, float, from_states.width);
    for (int row = 0; row < states.count; row++) {
        copy_floats(from_state, row_at(from_states, places[row]), from_states.width);
        work->kernels->gru_gates(projected[row], from_state, row_at(states, row), cell->width);
    }
}

// Each head weighs its own slice of the states.
static void attend(Work *work, int heads, const Memory *memory, Rows queries, Rows contexts, Rows attention) {
    Mark start = mark(work->arena);
    int key_width = queries.width / heads;
    int value_width = contexts.width / heads;
    for (int head = 0; head < heads; head++) {
        Rows keys = some_rows(memory->keys, head * key_width, key_width);
        Rows weights =
            dot_products(work, some_columns(queries, head * key_width, key_width), keys, memory->states.count);
        softmax_rows(work, weights);
        work->kernels->combine(weights, some_columns(memory->states, head * value_width, value_width),
                               some_columns(contexts, head * value_width, value_width));
        add_rows(work, some_columns(attention, 0, weights.width), weights, 1 / (float)heads);
    }
    release(work->arena, start);
}

static void point(Work *work, const Generator *generator, Stepping hypotheses, Rows seen, Stepped stepped) {
    Rows queries = linear(work, &generator->pointer_query, seen);
    Rows gates = linear(work, &generator->pointer_gates, seen);
    for (int first = 0, count; first < seen.count; first += count) {
        count = sharing(hypotheses, first);
        const Memory *memory = hypotheses.memories[first];
        Rows weights = dot_products(work, some_rows(queries, first, count), memory->pointer_keys, memory->states.count);
        // The place after the piece just written gets a bonus. Before the first place stands padding.
        for (int row = first; row < first + count; row++)
            for (int place = 0; place < weights.width; place++)
                if ((place ? memory->pieces[place - 1] : PAD) == hypotheses.previous[row])
                    row_at(weights, row - first)[place] += 2 + 4 * row_at(gates, row)[1];
        softmax_rows(work, weights);
        for (int row = first; row < first + count; row++) {
            float odds = expf(fminf(row_at(gates, row)[0] - 1, MOST_ODDS));
            stepped.write_gates[row] = 1 / (1 + odds);
            work->kernels->add_scaled(row_at(stepped.copying, row), row_at(weights, row - first), odds / (1 + odds),
                                      weights.width);
        }
    }
}

static Stepped new_stepped(Work *work, const Generator *generator, Stepping hypotheses) {
    int count = hypotheses.states.count;
    int longest = 0;
    float *write_gates = NEW(work->arena, float, count);
    for (int row = 0; row < count; row++) {
        longest = at_least(longest, hypotheses.memories[row]->states.count);
        write_gates[row] = 1;
    }
    return (Stepped){
        .hidden = new_rows(work, count, generator->pieces.width),
        .attention = zero_rows(work, count, longest),
        .copying = zero_rows(work, count, longest),
        .write_gates = write_gates,
    };
}

Stepped step(Work *work, const Generator *generator, Cache *cache, Stepping hypotheses) {
    Stepped stepped = new_stepped(work, generator, hypotheses);
    Mark start = mark(work->arena);
    int hidden = generator->first.width;
    Rows first_states = some_columns(hypotheses.states, 0, hidden);
    Rows second_states = some_columns(hypotheses.states, hidden, hidden);

    // The first cell reads the previous piece.
    const float **of_piece = projected_pieces(work, generator, cache, hypotheses);
    step_siblings(work, &generator->first, of_piece, hypotheses, first_states);

    // Its state attends to the source. `seen` holds that state, then the context.
    Rows seen = new_rows(work, first_states.count, hidden + generator->backbone.width);
    Rows contexts = some_columns(seen, hidden, generator->backbone.width);
    Rows queries = linear(work, &generator->query, first_states);
    copy_rows(seen, first_states);
    for (int first = 0, count; first < seen.count; first += count) {
        count = sharing(hypotheses, first);
        attend(work, generator->heads, hypotheses.memories[first], some_rows(queries, first, count),
               some_rows(contexts, first, count), some_rows(stepped.attention, first, count));
    }

    // The second cell reads both, and the output is the sum of the two states.
    Rows projected = linear(work, &generator->second.from_input, seen);
    step_siblings(work, &generator->second, each_row(work, projected), hypotheses, second_states);
    add_rows(work, some_columns(seen, 0, hidden), second_states, 1);

    // What to write, and where to copy from.
    Rows pairs = linear(work, &generator->maxout, seen);
    for (int row = 0; row < seen.count; row++)
        work->kernels->maxout(row_at(pairs, row), of_piece[row] + maxout_column(generator), row_at(stepped.hidden, row),
                              stepped.hidden.width);
    if (generator->copies)
        point(work, generator, hypotheses, seen, stepped);
    release(work->arena, start);
    return stepped;
}

Mixture mixture_of(const Generator *generator, Stepping hypotheses, Stepped stepped, int row, float *written) {
    const Memory *memory = hypotheses.memories[row];
    Mixture mixture = {
        .written = written,
        .write_gate = stepped.write_gates[row],
        .copying = row_at(stepped.copying, row),
        .source = memory->pieces,
        .length = generator->copies ? memory->states.count : 0,
    };
    add_copies(&generator->shortlist, mixture);
    return mixture;
}
