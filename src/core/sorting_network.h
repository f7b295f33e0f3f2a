// Comparator lists for arrays held in registers, on any back end. Built at compile time.
#pragma once

#include <utility>

#include "core/base.h"

namespace ts {

struct Network {
  static constexpr int kCapacity = 256;  // Sorting 32 wires takes 191.
  int size = 0;
  int low[kCapacity] = {};
  int high[kCapacity] = {};

  constexpr void add(int a, int b) {
    low[size] = a;
    high[size++] = b;
  }

  // Batcher's merge exchange, which sorts any number of wires.
  constexpr void add_sort(int first, int wires) {
    const int top = (1 << index_bits(wires)) / 2;
    for (int bit = top; bit > 0; bit /= 2) {
      for (int span = 2 * top, distance = bit, wanted = 0; span > bit; span /= 2) {
        for (int i = 0; i + distance < wires; ++i) {
          if ((i & bit) == wanted) add(first + i, first + i + distance);
        }
        distance = span / 2 - bit;
        wanted = bit;
      }
    }
  }

  // Sorts a bitonic sequence: halves it while its length is even, then sorts the odd pieces.
  constexpr void add_bitonic_merge(int first, int wires) {
    int piece = wires;
    for (; piece % 2 == 0; piece /= 2) {
      for (int i = 0; i < wires; ++i) {
        if (i % piece < piece / 2) add(first + i, first + i + piece / 2);
      }
    }
    for (int i = 0; i < wires; i += piece) add_sort(first + i, piece);
  }
};

template <int kWires>
struct Sorter {
  static constexpr Network kNetwork = [] {
    Network network;
    network.add_sort(0, kWires);
    return network;
  }();
};

// Sorts each of `kPieces` bitonic sequences that lie side by side.
template <int kWires, int kPieces = 1>
struct BitonicMerger {
  static constexpr Network kNetwork = [] {
    Network network;
    for (int piece = 0; piece < kPieces; ++piece) network.add_bitonic_merge(piece * kWires, kWires);
    return network;
  }();
};

// Scalars, because device code cannot read a host array even in a constant expression.
template <class Plan>
inline constexpr int kComparators = Plan::kNetwork.size;
template <class Plan, int kStep>
inline constexpr int kLowWire = Plan::kNetwork.low[kStep];
template <class Plan, int kStep>
inline constexpr int kHighWire = Plan::kNetwork.high[kStep];

}  // namespace ts
