#include "../engine/beam.h"
#include "heads.h"

typedef struct {
    Generator generator;
    Spelling spelling;
} Writer;

static Positions read_positions(Arrays *arrays, const Generator *generator, int count) {
    Indices ids = read_indices(arrays, "ids", count, SLOTS, INT32_MAX); // the embedding checks each against its table
    return (Positions){(int32_t (*)[SLOTS])ids.values,
                       read_rows(arrays, "vectors", count, generator->backbone.embedding.vector_width)};
}

// Each source's memory, in the rows of `space` from its entry of "places" on. `pieces` has a row for each, or is NULL.
static Memory *read_memories(Arrays *arrays, const Generator *generator, Rows space, Sequences sources,
                             const Indices *pieces) {
    const int32_t *places = read_indices(arrays, "places", sources.count, 1, space.count).values;
    Memory *memories = NEW(arrays->arena, Memory, sources.count);
    for (int i = 0; i < sources.count; i++) {
        int length = length_of(sources, i);
        if (places[i] + round_up(length, PANEL) > space.count || (pieces && length > pieces->columns))
            fail(arrays->arena, "source %d is longer than its memory", i);
        const int32_t *own = pieces ? pieces->values + (size_t)i * (size_t)pieces->columns : NULL;
        memories[i] = memory_in(generator, row_at(space, places[i]), own, length);
    }
    return memories;
}

static Arrays read_arguments(Call *call, PyObject *arguments) {
    PyObject *dictionary;
    if (!PyArg_ParseTuple(arguments, "O!", &PyDict_Type, &dictionary))
        pass_on_error(call);
    return hold_arrays(call, dictionary);
}

static PyObject *encode_sources(Call *call, const void *writer, PyObject *arguments) {
    const Generator *generator = &((const Writer *)writer)->generator;
    Arrays arrays = read_arguments(call, arguments);
    Sequences sources = read_sequences(&arrays, "lengths");
    Positions positions = read_positions(&arrays, generator, total_length(sources));
    Rows space = writable_rows(&arrays, "memory", ANY, memory_width(generator));
    Rows states = writable_rows(&arrays, "state", sources.count, generator->state_width);
    const Memory *memories = read_memories(&arrays, generator, space, sources, NULL);
    release_gil(call);
    read_sources(&call->work, generator, positions, sources, memories, states);
    take_gil(call);
    Py_RETURN_NONE;
}

// The arrays that `step` fills. Each has a row for each hypothesis.
typedef struct {
    Array pieces;
    Rows scores, attention, copying;
} StepResults;

static void step_block(Call *call, const Generator *generator, Stepping block, int first, StepResults results) {
    Work *work = &call->work;
    int count = results.pieces.columns;
    Stepped stepped = step(work, generator, call->caches, block);
    copy_rows(some_rows(results.attention, first, block.states.count), stepped.attention);
    copy_rows(some_rows(results.copying, first, block.states.count), stepped.copying);
    Rows written = new_rows(work, block.states.count, generator->shortlist.vocabulary);
    write_probabilities(work, &generator->shortlist, stepped.hidden, written);
    Candidate *best = NEW(work->arena, Candidate, count);
    for (int row = 0; row < block.states.count; row++) {
        Mixture mixture = mixture_of(generator, block, stepped, row, row_at(written, row));
        best_pieces(work, &generator->shortlist, mixture, best, count);
        int32_t *pieces = (int32_t *)results.pieces.data + (size_t)(first + row) * (size_t)count;
        float *scores = row_at(results.scores, first + row);
        for (int i = 0; i < count; i++) {
            pieces[i] = best[i].piece;
            scores[i] = best[i].score;
        }
        scores[count] = ending_score(&generator->shortlist, mixture);
    }
}

static PyObject *step_hypotheses(Call *call, const void *writer, PyObject *arguments) {
    enum { BLOCK_ROWS = 30 };
    const Generator *generator = &((const Writer *)writer)->generator;
    Arrays arrays = read_arguments(call, arguments);
    Sequences sources = read_sequences(&arrays, "lengths");
    Indices source = read_indices(&arrays, "source", sources.count, ANY, generator->pieces.rows);
    Rows space = read_rows(&arrays, "memory", ANY, memory_width(generator));
    const Memory *memories = read_memories(&arrays, generator, space, sources, &source);
    Rows states = writable_rows(&arrays, "state", ANY, generator->state_width);
    const int32_t *previous = read_indices(&arrays, "previous", states.count, 1, generator->pieces.rows).values;
    const int32_t *owners = read_indices(&arrays, "owners", states.count, 1, sources.count).values;
    StepResults results = {.pieces = writable_array(&arrays, "pieces", INT32, states.count, ANY)};
    if (!results.pieces.columns || results.pieces.columns > generator->shortlist.output.outputs)
        fail(&call->arena, "there can't be %d candidates", results.pieces.columns);
    results.scores = writable_rows(&arrays, "scores", states.count, results.pieces.columns + 1);
    results.attention = writable_rows(&arrays, "attention", states.count, source.columns);
    results.copying = writable_rows(&arrays, "copying", states.count, source.columns);

    release_gil(call);
    for (int first = 0; first < states.count; first += BLOCK_ROWS) {
        Mark start = mark(call->work.arena);
        const Memory *own[BLOCK_ROWS];
        Stepping block = {own, (int32_t *)previous + first,
                          some_rows(states, first, at_most(states.count - first, BLOCK_ROWS))};
        for (int row = 0; row < block.states.count; row++)
            own[row] = &memories[owners[first + row]];
        step_block(call, generator, block, first, results);
        release(call->work.arena, start);
    }
    take_gil(call);
    Py_RETURN_NONE;
}

static PyObject *piece_list(const Hypothesis *text) {
    PyObject *list = PyList_New(text->length);
    for (; list && text->length; text = text->parent) {
        PyObject *piece = PyLong_FromLong(text->piece);
        if (!piece || PyList_SetItem(list, text->length - 1, piece))
            Py_CLEAR(list);
    }
    return list;
}

// Each hypothesis's pieces, log-probability and uncovered share, in the order of their finishing.
static PyObject *finished_list(const Finished *finished) {
    PyObject *list = PyList_New(0);
    for (; list && finished; finished = finished->earlier) {
        PyObject *item = Py_BuildValue("Ndd", piece_list(finished->text), finished->score, finished->uncovered);
        if (!item || PyList_Insert(list, 0, item))
            Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}

static SearchSettings read_settings(Arrays *arrays, const Writer *writer) {
    Rules rules = {
        .spelling = writer->spelling,
        .min_length = read_number(arrays, "min_length", 0, MOST_ROWS),
        .max_length = read_number(arrays, "max_length", 0, MOST_ROWS),
        .no_repeat_ngram = read_number(arrays, "no_repeat_ngram", 0, MOST_NGRAM),
        .phrase_pieces = read_number(arrays, "phrase_pieces", 1, MOST_NGRAM),
    };
    return (SearchSettings){
        .rules = rules,
        .width = read_number(arrays, "width", 1, WIDEST_BEAM),
        .prune = *read_floats(arrays, "prune", 1),
        .sure = *read_floats(arrays, "sure", 1),
    };
}

static PyObject *search(Call *call, const void *writer, PyObject *arguments) {
    enum { LONGEST_OUTPUT = 1 << 20 };
    const Generator *generator = &((const Writer *)writer)->generator;
    Arrays arrays = read_arguments(call, arguments);
    SearchSettings settings = read_settings(&arrays, writer);
    Sequences sequences = read_sequences(&arrays, "lengths");
    int total = total_length(sequences);
    Sources sources = {
        .positions = read_positions(&arrays, generator, total),
        .sequences = sequences,
        .pieces = read_indices(&arrays, "source", total, 1, generator->pieces.rows).values,
        .remaining = read_indices(&arrays, "remaining", total, 1, MOST_ROWS).values,
        .limits = read_indices(&arrays, "limits", sequences.count, 1, LONGEST_OUTPUT).values,
        .in_a_row = read_indices(&arrays, "in_a_row", sequences.count, 1, LONGEST_OUTPUT).values,
        .phrase_times = read_indices(&arrays, "phrase_times", sequences.count, 1, LONGEST_OUTPUT).values,
        .word_times = read_indices(&arrays, "word_times", sequences.count, 1, LONGEST_OUTPUT).values,
    };
    release_gil(call);
    Finished **finished = beam_search(&call->work, generator, call->caches, &settings, sources, &call->arena);
    take_gil(call);

    PyObject *results = PyList_New(sequences.count);
    for (int i = 0; results && i < sequences.count; i++) {
        PyObject *list = finished_list(finished[i]);
        if (!list || PyList_SetItem(results, i, list))
            Py_CLEAR(results);
    }
    return results;
}

static const void *read_head(Work *work, Arrays *arrays, Fallback fallback) {
    (void)fallback;
    Writer *writer = NEW(work->arena, Writer, 1);
    writer->generator = read_generator(arrays);
    writer->spelling = read_spelling(arrays, writer->generator.pieces.rows);
    return writer;
}

const Head generator_head = {
    "generator", read_head, {{"encode", encode_sources}, {"step", step_hypotheses}, {"search", search}}};
