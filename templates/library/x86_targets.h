/* What C functions beyond the baseline may use. HASHES in gen/variants.py makes the dispatcher ask for it. */
#pragma once

#define AVX2_CODE __attribute__((target("avx2,bmi,bmi2")))
#define AVX512_CODE __attribute__((target("avx2,bmi,bmi2,avx512f,avx512vl,avx512bw,avx512dq")))
