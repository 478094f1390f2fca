#include "shortlist.h"

#include <math.h>

#include "backbone.h"

Shortlist read_shortlist(Arrays *arrays, const Table *table) {
    Shortlist shortlist = {.vocabulary = table->rows};
    const int32_t *is_listed = read_indices(arrays, "shortlist", table->rows, 1, 2).values;
    if (table->rows <= JOIN || !is_listed[END])
        fail(arrays->arena, "the decoder can't end a text");
    int size = 0;
    for (int piece = 0; piece < table->rows; piece++)
        size += is_listed[piece];
    int32_t *pieces = NEW(arrays->arena, int32_t, table->rows);
    shortlist.columns = NEW(arrays->arena, int, table->rows);
    int on_list = 0;
    int off_list = size;
    for (int piece = 0; piece < table->rows; piece++) {
        shortlist.columns[piece] = is_listed[piece] ? on_list++ : off_list++;
        pieces[shortlist.columns[piece]] = piece;
    }
    shortlist.pieces = pieces;
    shortlist.output = as_matrix(arrays->arena, table, read_floats(arrays, "piece_bias", table->rows), pieces, size);
    return shortlist;
}

void write_probabilities(Work *work, const Shortlist *shortlist, Rows hidden, Rows written) {
    Rows scores = some_columns(some_rows(written, 0, hidden.count), 0, shortlist->output.outputs);
    linear_into(work, &shortlist->output, hidden, scores);
    softmax_rows(work, scores);
}

// Copies are divided by the write gate, which leaves the long row untouched until the best are chosen.
void add_copies(const Shortlist *shortlist, Mixture mixture) {
    for (int place = 0; place < mixture.length; place++)
        if (shortlist->columns[mixture.source[place]] >= shortlist->output.outputs)
            mixture.written[shortlist->columns[mixture.source[place]]] = 0;
    for (int place = 0; place < mixture.length; place++)
        mixture.written[shortlist->columns[mixture.source[place]]] += mixture.copying[place] / mixture.write_gate;
}

static float score_of(Mixture mixture, float value) {
    return logf(fmaxf(value, 0) * mixture.write_gate + 1e-37f);
}

float ending_score(const Shortlist *shortlist, Mixture mixture) {
    return score_of(mixture, mixture.written[shortlist->columns[END]]);
}

// In a heap with the worst on top, puts the candidate in that one's place.
static void replace_worst(Candidate *heap, int count, Candidate candidate) {
    int place = 0;
    for (int child = 1; child < count; child = 2 * place + 1) {
        child += child + 1 < count && heap[child + 1].score < heap[child].score;
        if (heap[child].score >= candidate.score)
            break;
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = candidate;
}

// Fills the heap with the best pieces that are above `least`, and the rest of it with padding.
static void gather_best(Work *work, const Shortlist *shortlist, Mixture mixture, float least, Candidate *heap,
                        int count) {
    for (int i = 0; i < count; i++)
        heap[i] = (Candidate){PAD, least};
    int size = shortlist->output.outputs;
    int column = -1;
    while ((column = work->kernels->first_above(mixture.written, column + 1, size, heap[0].score)) < size)
        replace_worst(heap, count, (Candidate){shortlist->pieces[column], mixture.written[column]});

    for (int place = 0; place < mixture.length; place++) {
        Candidate copy = {mixture.source[place], mixture.written[shortlist->columns[mixture.source[place]]]};
        bool is_new = shortlist->columns[copy.piece] >= size && copy.score > heap[0].score;
        for (int i = 0; is_new && i < count; i++)
            is_new = heap[i].piece != copy.piece;
        if (is_new)
            replace_worst(heap, count, copy);
    }
}

void best_pieces(Work *work, const Shortlist *shortlist, Mixture mixture, Candidate *best, int count) {
    // There are usually enough pieces above the mean, and few of them.
    float mean = 1 / (float)shortlist->output.outputs;
    gather_best(work, shortlist, mixture, mean, best, count);
    if (best[0].score == mean)
        gather_best(work, shortlist, mixture, -1, best, count);
    for (int left = count - 1; left >= 0; left--) {
        Candidate worst = best[0];
        replace_worst(best, left, best[left]);
        best[left] = (Candidate){worst.piece, score_of(mixture, worst.score)};
    }
}
