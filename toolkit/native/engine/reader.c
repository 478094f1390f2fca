#include "reader.h"

#include <math.h>

enum { ALIGNMENT_WIDTH = 128, LIKENESS_FEATURES = 3, BATCH_WORDS = 512 };

Reader *read_reader(Arrays *arrays, Fallback fallback) {
    Reader *reader = ZEROS(arrays->arena, Reader, 1);
    reader->backbone = read_backbone(arrays);
    reader->lexicon = read_lexicon(arrays, &reader->backbone.embedding, fallback);
    reader->spelling = *read_floats(arrays, "spelling", 1);
    int embedding = reader->backbone.embedding.width;
    int width = reader->backbone.width;
    reader->has_likeness = has_array(arrays, "likeness.gains");
    if (reader->has_likeness)
        reader->likeness = (Likeness){
            .worth = read_linear(arrays, "likeness.worth", 1, embedding),
            .for_context = read_linear(arrays, "likeness.for_context", embedding, LIKENESS_FEATURES),
            .for_question = read_linear(arrays, "likeness.for_question", embedding, 1),
            .gains = read_floats(arrays, "likeness.gains", 2),
        };
    reader->from_matches = read_linear(arrays, "from_matches", embedding, ANY);
    reader->similar = read_linear(arrays, "similar", embedding, embedding);
    reader->from_similar = read_linear(arrays, "from_similar", embedding, 2 * embedding);
    reader->query = read_linear(arrays, "alignment.query", ALIGNMENT_WIDTH, width);
    reader->key = read_linear(arrays, "alignment.key", ALIGNMENT_WIDTH, width);
    reader->fuse = read_linear(arrays, "fuse", width, 3 * width);
    reader->from_question = read_linear(arrays, "from_question", width, width);
    reader->layer = read_recurrent(arrays, "layer", width);
    reader->ends = read_linear(arrays, "ends", 2 * reader->layer.width, width);
    reader->fixed_ends = read_linear(arrays, "fixed_ends", 2, reader->layer.width);
    reader->no_answer = read_linear(arrays, "no_answer", 2, width + reader->layer.width);
    return reader;
}

// What the cache holds of a word, side by side. `directions` are its pretrained vector at length 1.
typedef struct {
    Rows embedded, similar, directions;
    Sequences sequences;
} Embedded;

typedef struct {
    const Reader *reader;
    float spelling;
} Embedder;

static int direction_width(const Reader *reader) {
    return reader->has_likeness ? reader->backbone.embedding.vector_width : 0;
}

static void embed_new_words(Work *work, const void *context, const Word *words, Rows rows) {
    const Embedder *embedder = context;
    const Reader *reader = embedder->reader;
    Positions positions = look_up(work, &reader->lexicon, words, rows.count);
    Rows embedded = embed(work, &reader->backbone.embedding, positions, embedder->spelling);
    Rows vectors = some_columns(positions.vectors, 0, direction_width(reader));
    for (int row = 0; row < vectors.count; row++)
        work->kernels->to_unit_length(row_at(vectors, row), vectors.width);
    copy_rows(rows, joined(work, (Rows[]){embedded, linear(work, &reader->similar, embedded), vectors}, 3));
}

static Embedded embed_words(Work *work, Embedder embedder, Cache *cache, Passages passages) {
    int count = total_length(passages.sequences);
    int embedding = embedder.reader->backbone.embedding.width;
    int width = 2 * embedding + direction_width(embedder.reader);
    const float **cached = cached_rows(work, cache, passages.words, count, width, embed_new_words, &embedder);
    Rows rows = gathered(work, cached, count, 0, width);
    return (Embedded){
        .embedded = some_columns(rows, 0, embedding),
        .similar = some_columns(rows, embedding, embedding),
        .directions = some_columns(rows, 2 * embedding, width - 2 * embedding),
        .sequences = passages.sequences,
    };
}

// (words, question's words): the dot products within the i-th window, times `scale`.
static Rows compare(Work *work, Rows of_words, Sequences contexts, Rows of_questions, Sequences questions, int i,
                    float scale) {
    Rows keys = transposed(work, sequence_rows(of_questions, questions, i), scale);
    return dot_products(work, sequence_rows(of_words, contexts, i), keys, length_of(questions, i));
}

// Sums the cosines up for each word, with a learned term weight for each word of the question.
static void sum_up(Rows cosines, Rows worth, Rows of_context, Rows of_question) {
    for (int asked = 0; asked < cosines.width; asked++) {
        float weight = 1 / (1 + expf(-*row_at(worth, asked)));
        float *best = row_at(of_question, asked);
        for (int word = 0; word < cosines.count; word++) {
            float cosine = row_at(cosines, word)[asked];
            float *features = row_at(of_context, word);
            features[0] = cosine > features[0] ? cosine : features[0];
            features[1] = 2 * weight * cosine > features[1] ? 2 * weight * cosine : features[1];
            features[2] += weight * cosine * cosine;
            *best = cosine > *best ? cosine : *best;
        }
    }
}

// Adds to the inputs of both texts, and returns each window's cosines.
static Rows *add_likeness(Work *work, const Likeness *likeness, Embedded context, Embedded question,
                          Rows context_inputs, Rows question_inputs) {
    Rows *cosines = NEW(work->arena, Rows, context.sequences.count);
    Rows worth = linear(work, &likeness->worth, question.embedded);
    Rows of_context = zero_rows(work, context_inputs.count, LIKENESS_FEATURES);
    Rows of_question = zero_rows(work, question_inputs.count, 1);
    for (int i = 0; i < context.sequences.count; i++) {
        cosines[i] =
            compare(work, context.directions, context.sequences, question.directions, question.sequences, i, 1);
        relu(work, cosines[i]);
        sum_up(cosines[i], sequence_rows(worth, question.sequences, i), sequence_rows(of_context, context.sequences, i),
               sequence_rows(of_question, question.sequences, i));
    }
    add_rows(work, context_inputs, linear(work, &likeness->for_context, of_context), 1);
    add_rows(work, question_inputs, linear(work, &likeness->for_question, of_question), 1);
    return cosines;
}

static Rows with_matches(Work *work, const Reader *reader, Rows embedded, Rows matches) {
    Rows inputs = joined(work, &embedded, 1);
    add_rows(work, inputs, linear(work, &reader->from_matches, matches), 3);
    return inputs;
}

// The aligned question embedding: each word attends to the words of its question that are like it.
static void add_aligned(Work *work, const Reader *reader, Embedded context, Embedded question, const Rows *cosines,
                        Rows inputs) {
    Mark start = mark(work->arena);
    int width = inputs.width;
    Rows both = new_rows(work, inputs.count, 2 * width);
    Rows aligned = some_columns(both, 0, width);
    for (int i = 0; i < context.sequences.count; i++) {
        float scale = 3 / sqrtf((float)width);
        Rows weights =
            compare(work, context.similar, context.sequences, question.similar, question.sequences, i, scale);
        if (cosines)
            add_rows(work, weights, cosines[i], 6 * reader->likeness.gains[0]);
        softmax_rows(work, weights);
        work->kernels->combine(weights, sequence_rows(question.embedded, question.sequences, i),
                               sequence_rows(aligned, context.sequences, i));
    }
    multiply_rows(work, aligned, context.embedded, some_columns(both, width, width));
    add_rows(work, inputs, linear(work, &reader->from_similar, both), 1);
    release(work->arena, start);
}

// Context-to-question attention, fused with each state and with the whole question.
static Rows fuse(Work *work, const Reader *reader, Rows states, Sequences contexts, Encoded question,
                 Sequences questions, const Rows *cosines, Rows affinity) {
    int width = states.width;
    Rows fused = new_rows(work, states.count, width);
    Mark start = mark(work->arena);
    Rows all = new_rows(work, states.count, 3 * width);
    Rows attended = some_columns(all, width, width);
    Rows queries = linear(work, &reader->query, states);
    Rows keys = linear(work, &reader->key, question.states);
    for (int i = 0; i < contexts.count; i++) {
        Rows weights = compare(work, queries, contexts, keys, questions, i, 1 / sqrtf(ALIGNMENT_WIDTH));
        if (cosines)
            add_rows(work, weights, cosines[i], 6 * reader->likeness.gains[1]);
        copy_rows(sequence_rows(affinity, contexts, i), weights);
        softmax_rows(work, weights);
        work->kernels->combine(weights, sequence_rows(question.states, questions, i),
                               sequence_rows(attended, contexts, i));
    }
    copy_rows(all, states);
    multiply_rows(work, states, attended, some_columns(all, 2 * width, width));
    linear_into(work, &reader->fuse, all, fused);
    Rows of_question = linear(work, &reader->from_question, question.pooled);
    for (int i = 0; i < contexts.count; i++)
        add_to_each(work, sequence_rows(fused, contexts, i), row_at(of_question, i));
    relu(work, fused);
    release(work->arena, start);
    return fused;
}

// Starts and ends are scored against the question, and "no answer" from the whole context and the likeliest starts.
static void score(Work *work, const Reader *reader, Rows states, Sequences contexts, Rows context_pooled,
                  Rows question_pooled, Readings readings) {
    int width = states.width;
    Rows queries = linear(work, &reader->ends, question_pooled);
    Rows at_start = new_rows(work, contexts.count, width);
    copy_rows(readings.words, linear(work, &reader->fixed_ends, states));
    for (int i = 0; i < contexts.count; i++) {
        Rows own = sequence_rows(states, contexts, i);
        Rows scores = sequence_rows(readings.words, contexts, i);
        Rows both = transposed(work, (Rows){row_at(queries, i), 2, width, width}, 1 / sqrtf((float)width));
        add_rows(work, scores, dot_products(work, own, both, 2), 1);
        weighted_mean(work, some_columns(scores, 0, 1), own, some_rows(at_start, i, 1));
    }
    copy_rows(readings.no_answer,
              linear(work, &reader->no_answer, joined(work, (Rows[]){context_pooled, at_start}, 2)));
}

static void read_batch(Work *work, const Reader *reader, Cache *caches, Passages contexts, Passages questions,
                       Readings readings) {
    // Embed the words, and the features that say how they match the other text.
    Embedded context = embed_words(work, (Embedder){reader, reader->spelling}, &caches[0], contexts);
    Embedded question = embed_words(work, (Embedder){reader, 1}, &caches[1], questions);
    Rows context_inputs = with_matches(work, reader, context.embedded, contexts.matches);
    Rows question_inputs = with_matches(work, reader, question.embedded, questions.matches);
    const Rows *cosines = NULL;
    if (reader->has_likeness)
        cosines = add_likeness(work, &reader->likeness, context, question, context_inputs, question_inputs);
    add_aligned(work, reader, context, question, cosines, context_inputs);

    // The backbone reads both texts, and the modelling layer their fusion.
    Encoded read = encode(work, &reader->backbone, context_inputs, contexts.sequences);
    Encoded asked = encode(work, &reader->backbone, question_inputs, questions.sequences);
    Rows fused =
        fuse(work, reader, read.states, contexts.sequences, asked, questions.sequences, cosines, readings.affinity);
    Rows states = recur(work, &reader->layer, fused, contexts.sequences);
    score(work, reader, states, contexts.sequences, read.pooled, asked.pooled, readings);
}

static Passages some_passages(Work *work, Passages passages, int first, int count) {
    Sequences sequences = some_sequences(work, passages.sequences, first, count);
    int offset = passages.sequences.starts[first];
    return (Passages){passages.words + offset, sequences, some_rows(passages.matches, offset, total_length(sequences))};
}

void read_windows(Work *work, const Reader *reader, Cache *caches, Passages contexts, Passages questions,
                  Readings readings) {
    for (int first = 0; first < contexts.sequences.count;) {
        Mark start = mark(work->arena);
        Sequences batch = next_batch(work, contexts.sequences, first, BATCH_WORDS);
        int offset = contexts.sequences.starts[first];
        Readings own = {
            .words = some_rows(readings.words, offset, total_length(batch)),
            .no_answer = some_rows(readings.no_answer, first, batch.count),
            .affinity = some_rows(readings.affinity, offset, total_length(batch)),
        };
        read_batch(work, reader, caches, some_passages(work, contexts, first, batch.count),
                   some_passages(work, questions, first, batch.count), own);
        first += batch.count;
        release(work->arena, start);
    }
}
