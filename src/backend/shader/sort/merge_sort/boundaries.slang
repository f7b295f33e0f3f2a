// The state of a search for one boundary in each of many sorted runs, and its steps: choosing a pivot from the runs' keys,
// and ranking a pivot in every run. A thread has ITEMS runs.
#pragma once

#include "common/ordered_key.slang"
#include "common/u64.slang"
#include "common/workgroup.slang"

// Shared memory holds each thread's weight and proposed key, and from this word on the pivot.
static const uint kPivotWords = 3 * kThreads;

uint run_of(uint item) { return thread * kItems + item; }

// Gives all threads the key of the one that `leads`. Nothing may still be reading the pivot's words.
Number broadcast(Number own, bool leads) {
  if (leads) {
    EACH(plane, kWords) shared_words[kPivotWords + plane] = own.word[plane];
  }
  barrier();
  return number(shared_words[kPivotWords + kTop], shared_words[kPivotWords]);
}

// This thread's runs. The boundary of each lies in [low, high], which count from the row's start.
struct Boundaries {
  uint origin;
  uint any_column;  // A real one, which is read in place of an empty interval's.
  uint low[kItems];
  uint high[kItems];
  // Where the next search of each run starts, and its first step.
  uint guesses[kItems];
  uint strides[kItems];

  uint width(uint item) { return high[item] - low[item]; }
  uint last_column(uint item) { return low[item] + max(width(item), 1) - 1; }
  // The column that lies this share of the way through an interval.
  uint column_at(uint item, float share) { return min(low[item] + uint(share * float(width(item))), last_column(item)); }

  void keys_at<let kCount : uint>(uint columns[kCount], out Number keys[kCount]) {
    EACH(i, kCount) columns[i] = origin + columns[i] * placement_of(kSource).step;
    load_numbers(kSource, columns, keys);
    Codec().encode_all(keys);
  }

  // Among random keys, a guess errs by about the square root of its distance from a known place.
  [mutating]
  void guess(uint item, uint column, uint distance) {
    guesses[item] = column;
    strides[item] = 1u << bit_length(distance) / 2;
  }

  // Guesses `distance` columns on from `column`, but within the interval.
  [mutating]
  void guess_from(uint item, uint column, float distance) {
    const uint steps = uint(min(abs(distance), 1e9));
    column = min(column, last_column(item));
    guess(item, distance < 0 ? column - min(steps, column - low[item]) : column + min(steps, last_column(item) - column), steps);
  }

  // Guesses that each boundary lies `share` of the way through its interval. Each thread proposes the key at its widest
  // interval's guess, with the weight of all its intervals. Returns the proposal that has `rank` of the weight before it;
  // or if `are_disjoint`, the key that would have that rank if the runs' keys did not interleave.
  [mutating]
  Number weighted_quantile(float share, uint rank, bool are_disjoint) {
    uint weight = 0;
    uint widest = 0;
    uint column[1] = {any_column};
    EACH(item, kItems) {
      const uint middle = column_at(item, share);
      guess(item, middle, min(middle - low[item], high[item] - middle));
      weight += width(item);
      column[0] = select(width(item) > widest, middle, column[0]);
      widest = max(widest, width(item));
    }
    Number key[1];
    keys_at(column, key);
    barrier();
    shared_words[thread] = weight;
    EACH(plane, kWords) shared_words[(1 + plane) * kThreads + thread] = key[0].word[plane];
    barrier();
    uint before = 0;
    ROLLED for (uint first = 0; first * kItems < constants.ways; first += 8) EACH(i, 8) {
      const uint other = first + i;
      const Number its = number(shared_words[kWords * kThreads + other], shared_words[kThreads + other]);
      before += select(either(its < key[0], both(its == key[0], other < thread)), shared_words[other], 0);
    }
    const bool leads = both(before <= rank, rank - before < weight);
    if (both(leads, are_disjoint)) {
      EACH(item, kItems) {
        column[0] = select(rank - before < width(item), low[item] + rank - before, column[0]);
        before += width(item);
      }
      keys_at(column, key);
    }
    return broadcast(key[0], leads);
  }

  // Sets `from` to each interval's first column with a key above the pivot. The searches run in step, so that their
  // loads overlap. Each gallops three times, then tries its interval's end, where the rank is in presorted data, and bisects.
  void rank(Number pivot, out uint from[kItems]) {
    uint probes[kItems] = guesses;
    uint to[kItems] = high;
    from = low;
    uint open = 0;
    EACH(item, kItems) open |= width(item);
    ROLLED for (uint round = 0; open != 0; ++round) {
      uint columns[kItems];
      EACH(item, kItems) columns[item] = select(from[item] < to[item], probes[item], any_column);
      Number keys[kItems];
      keys_at(columns, keys);
      open = 0;
      EACH(item, kItems) {
        const bool is_open = from[item] < to[item];
        const bool is_above = pivot < keys[item];
        from[item] = select(both(is_open, !is_above), probes[item] + 1, from[item]);
        to[item] = select(both(is_open, is_above), probes[item], to[item]);
        const uint left = to[item] - from[item];
        const uint stride = strides[item] << (round & 3);
        const uint next = round < 3 ? select(is_above, probes[item] - stride, probes[item] + stride) : select(is_above, low[item], high[item] - 1);
        probes[item] = select(next - from[item] < left, next, from[item] + left / 2);
        open |= left;
      }
    }
  }

  // Moves `low` past `count` more elements, those of earlier runs first.
  [mutating]
  void take_in_order(uint count) {
    uint own = 0;
    EACH(item, kItems) own += width(item);
    count -= min(count, sum_before(own));
    EACH(item, kItems) {
      const uint taken = min(count, width(item));
      low[item] += taken;
      count -= taken;
    }
  }
};
