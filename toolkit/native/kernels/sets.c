#include "sets.h"

#if HAS_X86
#include <cpuid.h>
#elif HAS_NEON && defined(__linux__)
#include <sys/auxv.h>
#endif

#if HAS_AVX_VNNI
static bool has_avx_vnni(void) {
    unsigned eax, ebx, ecx, edx;
    return __builtin_cpu_supports("avx2") && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & 1u << 4);
}
#endif

#if HAS_NEON_DOT
static bool has_neon_dot(void) {
#if defined(__ARM_FEATURE_DOTPROD)
    return true;
#elif defined(HWCAP_ASIMDDP)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    return false;
#endif
}
#endif

int supported_kernels(const Kernels *found[MOST_KERNELS]) {
    int count = 0;
#if HAS_X86
    if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq"))
        found[count++] = &avx512_vnni_kernels;
#if HAS_AVX_VNNI
    if (has_avx_vnni())
        found[count++] = &avx_vnni_kernels;
#endif
    if (__builtin_cpu_supports("avx2"))
        found[count++] = &avx2_kernels;
#endif
#if HAS_NEON_DOT
    if (has_neon_dot())
        found[count++] = &neon_dot_kernels;
#endif
#if HAS_NEON
    found[count++] = &neon_kernels;
#endif
    found[count++] = &scalar_kernels;
    return count;
}
