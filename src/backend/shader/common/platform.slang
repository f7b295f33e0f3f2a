// All that differs between SPIR-V, WGSL and MSL. A kernel defines `Constants` before it includes this. The macros
// in capitals (THREADS, ITEMS, WORDS, ...) come from variants.py.
#pragma once

static const uint kThreads = THREADS;
static const uint kItems = ITEMS;

#define UNROLL [ForceUnroll]
#define ROLLED [loop]
#define EACH(index, count) UNROLL for (uint index = 0; index < (count); ++index)

#if WGSL
[[vk::binding(5)]] ConstantBuffer<Constants> constants;
// WGSL has no atomic operation on a plain word.
typedef Atomic<uint> OutWord;
#define LOAD(word) (word).load()
#define STORE(word, value) (word).store(value)
#define ATOMIC_AND(word, value) (word).and(value)
#define ATOMIC_OR(word, value) (word).or(value)
#define ATOMIC_ADD(word, value, before) before = (word).add(value)
#else
[[vk::push_constant]] ConstantBuffer<Constants> constants : register(b5);
typedef uint OutWord;
#define LOAD(word) (word)
#define STORE(word, value) word = (value)
#define ATOMIC_AND(word, value) InterlockedAnd(word, value)
#define ATOMIC_OR(word, value) InterlockedOr(word, value)
#define ATOMIC_ADD(word, value, before) InterlockedAdd(word, value, before)
#endif

// A zero that the compiler cannot see through: the planner never sets this bit. A macro, since not all kernels have `shape`.
#define OPAQUE_ZERO (constants.shape >> 31)

[vk::constant_id(0)] const uint known_formats = 0;
[vk::constant_id(1)] const uint known_traits = 0;

bool is_known(uint trait) { return (known_traits & trait) != 0; }
bool has_trait(uint trait, bool at_run_time) { return select(is_known(kIsSpecialized), is_known(trait), at_run_time); }

// All writable, because WebGPU does not let a dispatch use one buffer in two ways.
[[vk::binding(0)]] RWStructuredBuffer<uint> source_words : register(u0);
[[vk::binding(1)]] RWStructuredBuffer<uint> second_source_words : register(u1);
[[vk::binding(2)]] RWStructuredBuffer<OutWord> out_words : register(u2);
[[vk::binding(3)]] RWStructuredBuffer<OutWord> second_out_words : register(u3);
#ifdef ADDS_TO_TABLE
[[vk::binding(4)]] RWStructuredBuffer<OutWord> table : register(u4);
#else
[[vk::binding(4)]] RWStructuredBuffer<uint> table : register(u4);

// Compiled out unless the pipeline is specialised for it, which only a traced call asks for.
void report_fallback(uint kind) { if (is_known(kReportsFallbacks)) table[kind] = 1; }
#endif

#if SHARED_WORDS
// A tile's slots, which reductions also use as scratch. Unless it is TIGHT, three spare words follow them.
groupshared uint shared_words[SHARED_WORDS];
static const uint kUniformWord = TIGHT != 0 ? 0 : SHARED_WORDS - 1;
static const uint kFlagWords = SHARED_WORDS - 3;
#endif

static uint thread;

void barrier() { GroupMemoryBarrierWithGroupSync(); }

#if WGSL && SHARED_WORDS
// Slang's own workgroupUniformLoad is given a copy of the word, so this names the array as Slang emits it.
uint load_uniformly(uint word) { __intrinsic_asm "workgroupUniformLoad(&shared_words_0[$0])"; }

// Marks a value that all threads agree on. WGSL's uniformity analysis needs this before a barrier may depend on it.
uint uniform(uint value) {
  if (TIGHT != 0) barrier();
  if (thread == 0) shared_words[kUniformWord] = value;
  return load_uniformly(kUniformWord);
}
#else
uint uniform(uint value) { return value; }
#endif

#if SUBGROUPS && WGSL
// Slang would pass a signed lane, which wgpu refuses.
uint shuffle(uint value, uint lane) { __intrinsic_asm "subgroupShuffle($0, $1)"; }
#elif SUBGROUPS
uint shuffle(uint value, uint lane) { return WaveReadLaneAt(value, int(lane)); }
#endif

bool uniform(bool value) { return uniform(value ? 1u : 0u) != 0; }

uint bit_length(uint value) { return firstbithigh(value) + 1; }
uint low_bits(uint count) { return (1u << count) - 1; }
uint ceil_div(uint a, uint b) { return (a + b - 1) / b; }
