// The exact dot products of rows of small integers (see GridOps in ops.hpp).
#pragma once

#include "overlaps.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace pylinclf::simd {
namespace {

// Unsigned, since sums may wrap around on their way to a result that fits.
using Words = Vec<uint32_t>;
constexpr int kWords = kLanes<uint32_t>;

// Each adds the dot product of a word of `row` and a word of `columns` to that lane of `sums`.
// Where there is no such instruction, widening multiplications would be no faster than float32.
#if defined(__AVX512VNNI__)
#define PYLINCLF_DOT(name) \
  (Words) _mm512_##name##_epi32((__m512i)sums, (__m512i)row, (__m512i)columns)
#elif defined(__AVXVNNI__)
#define PYLINCLF_DOT(name) \
  (Words) _mm256_##name##_avx_epi32((__m256i)sums, (__m256i)row, (__m256i)columns)
#endif

#if defined(PYLINCLF_DOT)
#define PYLINCLF_BYTES
#define PYLINCLF_SHORTS
constexpr uint32_t kByteBias = 128;  // the instruction takes one side as signed
PYLINCLF_INLINE Words add_bytes(Words sums, Words row, Words columns) {
  return PYLINCLF_DOT(dpbusd);
}
PYLINCLF_INLINE Words add_shorts(Words sums, Words row, Words columns) {
  return PYLINCLF_DOT(dpwssd);
}
#elif defined(__ARM_FEATURE_DOTPROD) && !defined(PYLINCLF_WIDE_BASELINE)
#define PYLINCLF_BYTES
constexpr uint32_t kByteBias = 0;
PYLINCLF_INLINE Words add_bytes(Words sums, Words row, Words columns) {
  return (Words)vdotq_u32((uint32x4_t)sums, (uint8x16_t)row, (uint8x16_t)columns);
}
#elif defined(__x86_64__) && !defined(PYLINCLF_WIDE_BASELINE)
// Without VNNI, products of bytes saturate.
#define PYLINCLF_SHORTS
PYLINCLF_INLINE Words add_shorts(Words sums, Words row, Words columns) {
#if defined(__AVX512BW__)
  return sums + (Words)_mm512_madd_epi16((__m512i)row, (__m512i)columns);
#elif defined(__AVX2__)
  return sums + (Words)_mm256_madd_epi16((__m256i)row, (__m256i)columns);
#else
  return sums + (Words)_mm_madd_epi16((__m128i)row, (__m128i)columns);
#endif
}
#endif

// Writes the values of one vector of sums, as far as the tile is wide.
template <bool kIsDistance, class T>
PYLINCLF_INLINE void write_values(Words sums, uint32_t row_term, const GridPanels& panels,
                                  Index col, Index width, T* line) {
  const Words terms = row_term + load(panels.terms + col);
  const auto exact = (Vec<int32_t>)(kIsDistance ? terms - (sums + sums) : terms + sums);
  if constexpr (sizeof(T) == 4) {
    store(line + col, __builtin_convertvector(exact, Vec<T>) * T(panels.unit));
  } else {
    int32_t halves[kWords];
    store(halves, exact);
    store(line + col, load_widened(halves) * panels.unit);
    if (col + kLanes<T> < width)
      store(line + col + kLanes<T>, load_widened(halves + kLanes<T>) * panels.unit);
  }
}

template <auto add, bool kIsDistance, class T, int Vectors>
void word_register_tile(const GridRow* rows, Index count, const GridPanels panels, Index first,
                        T* out, Index width) {
  const uint32_t* row[kTileRowStep];
  PYLINCLF_UNROLL for (int r = 0; r < kTileRowStep; ++r) row[r] = rows[r < count ? r : 0].items;
  const uint32_t* panel = panels.words + first * panels.depth;
  Words sums[kTileRowStep][Vectors] = {};
  for (Index k = 0; k < panels.depth; ++k, panel += kTileVectors * kWords) {
    Words columns[Vectors];
    PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) columns[v] = load(panel + v * kWords);
    PYLINCLF_UNROLL for (int r = 0; r < kTileRowStep; ++r) {
      const Words word = splat(row[r][k]);
      PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] =
          add(sums[r][v], word, columns[v]);
    }
  }
  PYLINCLF_UNROLL for (int r = 0; r < kTileRowStep; ++r) {
    const uint32_t term = rows[r < count ? r : 0].row_term;
    PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) write_values<kIsDistance>(
        sums[r][v], term, panels, first + v * kWords, width, out + r * width);
  }
}

template <auto add, class T>
void word_tile(const GridRow* rows, GridPanels panels, Tile<T> out) {
  for (Index first = 0; first < out.width; first += kTileVectors * kWords) {
    with_count<kTileVectors>((out.width - first + kWords - 1) / kWords, [&]<int Vectors>() {
      for (Index i = 0; i < out.rows; i += kTileRowStep) {
        (panels.is_distance
             ? word_register_tile<add, true, T, Vectors>
             : word_register_tile<add, false, T, Vectors>)(rows + i, out.rows - i, panels, first,
                                                           out.values + i * out.width, out.width);
      }
    });
  }
}

// A panel is [word][point]. Rows are padded to whole vectors.
template <uint32_t Bias>
void pack_words(const GridRow* points, Index count, Index depth, uint32_t* panels) {
  constexpr Index kWidth = kTileVectors * kWords;
  for (Index first = 0; first < count; first += kWords) {
    uint32_t* const panel = panels + first / kWidth * kWidth * depth + first % kWidth;
    for (Index k = 0; k < depth; k += kWords) {
      Words square[kWords];
      PYLINCLF_UNROLL for (int j = 0; j < kWords; ++j) square[j] =
          load(points[min(first + j, count - 1)].items + k) ^ (Bias * 0x01010101);
      transpose_square<uint32_t>(square);
      PYLINCLF_UNROLL for (int j = 0; j < kWords; ++j) {
        if (k + j < depth) store(panel + (k + j) * kWidth, square[j]);
      }
    }
  }
}

// A panel of bits has a byte for each feature and point, so one addition counts a feature for four
// times as many points as a float32 one. Byte b of a vector's word w is its point b * kWords + w.
constexpr int kBitVectors = 128 / kVectorBytes;
constexpr Index kBitPanelWidth = kBitVectors * kVectorBytes;

void pack_bits(const GridRow* points, Index count, Index depth, uint32_t* panels) {
  __builtin_memset(panels, 0,
                   (count + kBitPanelWidth - 1) / kBitPanelWidth * kBitPanelWidth * depth);
  for (Index j = 0; j < count; ++j) {
    const Index place = j % kBitPanelWidth;
    uint32_t* const column =
        panels + (j - place) * depth / 4 + place / kVectorBytes * kWords + place % kWords;
    const uint32_t one = 1u << (place % kVectorBytes / kWords * 8);
    const GridRow point = points[j];
    for (Index k = 0; k < point.size; ++k) column[point.items[k] * (kBitPanelWidth / 4)] |= one;
  }
}

template <bool kIsDistance, class T>
void count_bits(const GridRow* rows, const GridPanels panels, Tile<T> out) {
  constexpr Index kMostInByte = 255;
  for (Index first = 0; first < out.width; first += kBitPanelWidth) {
    const uint32_t* const panel = panels.words + first * panels.depth / 4;
    for (Index i = 0; i < out.rows; ++i) {
      const GridRow row = rows[i];
      // Calls take(number, counts) for each vector of points, over a run of the row's features.
      const auto count_run = [&](Index begin, auto take) __attribute__((always_inline)) {
        Words bytes[kBitVectors] = {};
        for (Index k = begin, end = min<Index>(begin + kMostInByte, row.size); k < end; ++k) {
          const uint32_t* const feature = panel + Index{row.items[k]} * (kBitPanelWidth / 4);
          PYLINCLF_UNROLL for (int v = 0; v < kBitVectors; ++v) bytes[v] +=
              load(feature + v * kWords);
        }
        PYLINCLF_UNROLL for (int v = 0; v < kBitVectors; ++v) {
          PYLINCLF_UNROLL for (int b = 0; b < 4; ++b) take(4 * v + b, bytes[v] >> 8 * b & 0xff);
        }
      };
      const auto write = [&](int v, Words counts) __attribute__((always_inline)) {
        if (const Index col = first + v * kWords; col < out.width)
          write_values<kIsDistance>(counts, row.row_term, panels, col, out.width,
                                    out.values + i * out.width);
      };
      if (row.size <= kMostInByte) {
        count_run(0, write);
        continue;
      }
      Words totals[4 * kBitVectors] = {};
      for (Index k = 0; k < row.size; k += kMostInByte)
        count_run(k, [&](int v, Words counts) { totals[v] += counts; });
      for (int v = 0; v < 4 * kBitVectors; ++v) write(v, totals[v]);
    }
  }
}

template <class T>
void bit_tile(const GridRow* rows, GridPanels panels, Tile<T> out) {
  (panels.is_distance ? count_bits<true, T> : count_bits<false, T>)(rows, panels, out);
}

template <class Item>
Levels quantise(const double* values, Index size, double step, int32_t lowest, uint32_t* words) {
  constexpr int n = kLanes<double>;
  constexpr double kRounder = 0x3p51;  // adding it rounds to an integer, in the lowest bits
  using Items = VectorOf<Item, n * sizeof(Item)>;
  const double inverse = 1 / step;
  Vec<double> sums{}, squares{}, misses{}, low{}, high{};
  Item* const items = reinterpret_cast<Item*>(words);
  for (Index k = 0; k < size; k += n) {
    const Vec<double> x = load(values + k), level = (x * inverse + kRounder) - kRounder;
    const Vec<double> miss = x - level * step;
    sums += level;
    squares += level * level;
    misses += miss * miss;
    low = min(low, level);
    high = max(high, level);
    const auto narrow =
        __builtin_convertvector((Bits<double>)(level + (kRounder - lowest)), typename Items::Type);
    __builtin_memcpy(items + k, &narrow, sizeof(narrow));
  }
  return {sum_lanes(sums), sum_lanes(squares), sum_lanes(misses), min_lane(low), max_lane(high)};
}

template <class Item, auto add, uint32_t Bias>
constexpr GridForm kWordForm{Bias,
                             kTileVectors * kWords,
                             quantise<Item>,
                             pack_words<Bias>,
                             word_tile<add, float>,
                             word_tile<add, double>};

constexpr GridOps kGridOps{
    .bits = {0, kBitPanelWidth, nullptr, pack_bits, bit_tile<float>, bit_tile<double>},
#ifdef PYLINCLF_BYTES
    .bytes = kWordForm<uint8_t, add_bytes, kByteBias>,
#endif
#ifdef PYLINCLF_SHORTS
    .shorts = kWordForm<uint16_t, add_shorts, 0>,
#endif
};

}  // namespace
}  // namespace pylinclf::simd
