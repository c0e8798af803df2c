/* The built-in functions that the kernels use, from their definitions in the OpenCL C specification. */
#define FN static __attribute__((overloadable))

uint native_group(void);
uint native_item(void);
void native_barrier(void);

FN size_t get_local_id(uint axis) { return axis ? 0 : native_item(); }
FN size_t get_group_id(uint axis) { return axis ? 0 : native_group(); }
FN size_t get_local_size(uint axis) { return axis ? 1 : 64; }
FN size_t get_num_groups(uint axis) { return axis ? 1 : 4; }
FN size_t get_global_id(uint axis) { return get_group_id(axis) * 64 + get_local_id(axis); }
FN size_t get_global_size(uint axis) { return axis ? 1 : 256; }
FN void barrier(cl_mem_fence_flags flags) { native_barrier(); }

#define WIDTH(T) ((int)sizeof(T) * 8)
#define INTEGER(T, U, LOW, HIGH)                                                                       \
    static T limit_##T(__int128 x) { return x < LOW ? LOW : x > HIGH ? HIGH : x; }                     \
    FN T min(T x, T y) { return x < y ? x : y; }                                                       \
    FN T max(T x, T y) { return x > y ? x : y; }                                                       \
    FN T clamp(T x, T low, T high) { return min(max(x, low), high); }                                  \
    FN U abs(T x) { return x < 0 ? -(U)x : x; }                                                        \
    FN U abs_diff(T x, T y) { return (U)max(x, y) - (U)min(x, y); }                                    \
    FN T add_sat(T x, T y) { return limit_##T((__int128)x + y); }                                      \
    FN T sub_sat(T x, T y) { return limit_##T((__int128)x - y); }                                      \
    FN T hadd(T x, T y) { return ((__int128)x + y) >> 1; }                                             \
    FN T rhadd(T x, T y) { return ((__int128)x + y + 1) >> 1; }                                        \
    FN T mul_hi(T x, T y) { return (unsigned __int128)x * y >> WIDTH(T); }                             \
    FN T mad_sat(T x, T y, T z) {                                                                      \
        unsigned __int128 sum = (unsigned __int128)x * y + z;                                          \
        return LOW == 0 && sum > HIGH ? HIGH : limit_##T(sum);                                         \
    }                                                                                                  \
    FN T rotate(T x, T by) {                                                                           \
        for (int i = (U)by % WIDTH(T); i > 0; i--) x = (U)x << 1 | (U)x >> (WIDTH(T) - 1);             \
        return x;                                                                                      \
    }                                                                                                  \
    FN T popcount(T x) { return __builtin_popcountl((U)x); }                                           \
    FN T clz(T x) { return x ? __builtin_clzl((U)x) - 64 + WIDTH(T) : WIDTH(T); }                      \
    FN T bitselect(T x, T y, T mask) { return (x & ~mask) | (y & mask); }                              \
    FN T convert_##T##_sat(long x) { return limit_##T(x); }                                            \
    FN T convert_##T##_sat(ulong x) { return limit_##T(x); }                                           \
    FN T convert_##T##_sat(float x) { return x <= LOW ? LOW : x >= (float)HIGH ? HIGH : (T)x; }
INTEGER(char, uchar, CHAR_MIN, CHAR_MAX)
INTEGER(uchar, uchar, 0, UCHAR_MAX)
INTEGER(short, ushort, SHRT_MIN, SHRT_MAX)
INTEGER(ushort, ushort, 0, USHRT_MAX)
INTEGER(int, uint, INT_MIN, INT_MAX)
INTEGER(uint, uint, 0, UINT_MAX)
INTEGER(long, ulong, LONG_MIN, LONG_MAX)
INTEGER(ulong, ulong, 0, ULONG_MAX)
FN ulong upsample(uint high, uint low) { return (ulong)high << 32 | low; }

#define ATOMIC(NAME, SPACE, T, NEW) \
    FN T NAME(volatile SPACE T *p, T x) { T old = *p; *p = NEW; return old; }
#define ATOMICS(SPACE, T)                                             \
    ATOMIC(atomic_add, SPACE, T, old + x)                             \
    ATOMIC(atomic_or, SPACE, T, old | x)                              \
    ATOMIC(atomic_xor, SPACE, T, old ^ x)                             \
    ATOMIC(atomic_min, SPACE, T, min(old, x))                         \
    ATOMIC(atomic_max, SPACE, T, max(old, x))                         \
    ATOMIC(atomic_xchg, SPACE, T, x)                                  \
    FN T atomic_inc(volatile SPACE T *p) { return (*p)++; }           \
    FN T atomic_cmpxchg(volatile SPACE T *p, T expected, T x) { return atomic_xchg(p, *p == expected ? x : *p); }
ATOMICS(global, uint)
ATOMICS(global, int)
ATOMICS(local, uint)

FN float floor(float x) { return __builtin_floorf(x); }
FN float ceil(float x) { return __builtin_ceilf(x); }
FN float trunc(float x) { return __builtin_truncf(x); }
FN float round(float x) { return __builtin_roundf(x); }
FN float rint(float x) { return __builtin_rintf(x); }
FN float fabs(float x) { return __builtin_fabsf(x); }
FN float fmin(float x, float y) { return x < y ? x : y; }
FN float fmax(float x, float y) { return x > y ? x : y; }
FN float fdim(float x, float y) { return x > y ? x - y : 0; }
FN float copysign(float x, float y) { return __builtin_copysignf(x, y); }
FN float clamp(float x, float low, float high) { return fmin(fmax(x, low), high); }
FN float mad(float x, float y, float z) { return x * y + z; }
FN float step(float edge, float x) { return x < edge ? 0 : 1; }
FN int convert_int_rtn(float x) { return floor(x); }

#define EACH(T, N, LANE) { T##N all; for (int i = 0; i < N; i++) all[i] = LANE; return all; }
FN float dot(float4 x, float4 y) { float4 p = x * y; return p.x + p.y + p.z + p.w; }
FN float3 cross(float3 x, float3 y) { return x.yzx * y.zxy - x.zxy * y.yzx; }
FN float4 convert_float4(uchar4 x) EACH(float, 4, x[i])
FN int4 convert_int4(uchar4 x) EACH(int, 4, x[i])
FN uchar4 convert_uchar4_sat(int4 x) EACH(uchar, 4, limit_uchar(x[i]))
FN int4 max(int4 x, int y) EACH(int, 4, max(x[i], y))
FN int4 select(int4 x, int4 y, int4 which) EACH(int, 4, which[i] < 0 ? y[i] : x[i])
FN int4 isless(float4 x, float4 y) { return x < y; }
FN int any(int4 x) { return (x.x | x.y | x.z | x.w) < 0; }
FN int all(int4 x) { return (x.x & x.y & x.z & x.w) < 0; }
FN uint4 shuffle(uint4 x, uint4 mask) EACH(uint, 4, x[mask[i] & 3])
FN uchar4 vload4(size_t at, const global uchar *p) EACH(uchar, 4, p[at * 4 + i])
FN uint3 vload3(size_t at, const global uint *p) EACH(uint, 3, p[at * 3 + i])
FN void vstore3(uint3 x, size_t at, global uint *p) { for (int i = 0; i < 3; i++) p[at * 3 + i] = x[i]; }
