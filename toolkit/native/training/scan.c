#define _GNU_SOURCE
#include "scan.h"

#include "../kernels/sets.h"

#if HAS_X86 && defined(__linux__)
#include <dlfcn.h>
#endif

int supported_scan_kernels(const ScanKernels *found[MOST_SCAN_KERNELS]) {
    int count = 0;
#if HAS_X86
    bool has_avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#if HAS_AVX512_BF16
    if (has_avx512 && __builtin_cpu_supports("avx512bf16"))
        found[count++] = &scan_avx512_bf16;
#endif
    if (has_avx512)
        found[count++] = &scan_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        found[count++] = &scan_avx2;
#else
    (void)found;
#endif
    return count;
}

typedef void Parallel(void (*work)(void *), void *context, unsigned threads, unsigned flags);

// OpenMP's own entry, from the library that torch has loaded.
static Parallel *parallel_region(void) {
#if HAS_X86 && defined(__linux__)
    return (Parallel *)dlsym(RTLD_DEFAULT, "GOMP_parallel");
#else
    return NULL;
#endif
}

bool can_scan_in_parallel(void) {
    return parallel_region();
}

// Threads take the next number until none is left.
typedef struct {
    const ScanKernels *kernels;
    const Scan *scan;
    bool backward;
    void **packed;
    ScanBlock *blocks;
    int count, next;
} Jobs;

static int next_job(Jobs *jobs) {
#if HAS_X86
    return __atomic_fetch_add(&jobs->next, 1, __ATOMIC_RELAXED);
#else
    return jobs->next++;
#endif
}

static void pack_directions(void *context) {
    Jobs *jobs = context;
    size_t width = (size_t)jobs->scan->width;
    for (int direction; (direction = next_job(jobs)) < jobs->scan->directions;)
        jobs->kernels->pack(jobs->scan->weight + (size_t)direction * 3 * width * width, jobs->scan->width,
                            jobs->backward, jobs->packed[direction]);
}

static void run_blocks(void *context) {
    Jobs *jobs = context;
    for (int block; (block = next_job(jobs)) < jobs->count;)
        (jobs->backward ? jobs->kernels->backward : jobs->kernels->forward)(jobs->scan, jobs->blocks[block]);
}

static void run_jobs(void (*work)(void *), Jobs *jobs, int threads) {
    Parallel *parallel = threads > 1 ? parallel_region() : NULL;
    jobs->next = 0;
    if (parallel)
        parallel(work, jobs, (unsigned)threads, 0);
    else
        work(jobs);
}

static int divided_up(int number, int divisor) {
    return (number + divisor - 1) / divisor;
}

void run_scan(Arena *arena, const ScanKernels *kernels, const Scan *scan, bool backward, int threads) {
    // Every thread gets as many blocks.
    int sharing = divided_up(threads, scan->directions);
    int per_direction = round_up(divided_up(scan->rows, SCAN_BLOCK_ROWS), sharing);
    int block_rows = divided_up(scan->rows, per_direction);
    size_t width = (size_t)scan->width;
    Jobs jobs = {
        .kernels = kernels,
        .scan = scan,
        .backward = backward,
        .packed = NEW(arena, void *, scan->directions),
        .blocks = NEW(arena, ScanBlock, scan->directions * per_direction),
    };
    for (int direction = 0; direction < scan->directions; direction++) {
        jobs.packed[direction] = allocate(arena, 3 * width * width, (size_t)kernels->number_size);
        for (int first = 0; first < scan->rows; first += block_rows) {
            int count = scan->rows - first < block_rows ? scan->rows - first : block_rows;
            float *scratch = NEW(arena, float, (size_t)count * 4 * width);
            jobs.blocks[jobs.count++] = (ScanBlock){direction, first, count, jobs.packed[direction], scratch};
        }
    }
    run_jobs(pack_directions, &jobs, threads);
    run_jobs(run_blocks, &jobs, threads);
}
