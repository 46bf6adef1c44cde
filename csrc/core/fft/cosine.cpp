// Type 1 is the real FFT of the line and its mirror image. Types 2 and 3 are a real FFT of the even
// samples and then the odd ones backwards (Makhoul, 1980). Type 4 is a complex FFT of half the
// length, or a real one if the length is odd. The sine transforms of types 2 to 4 are cosine ones
// with one side reversed and the other's signs alternated.
#include "core/fft/cosine.h"

#include <cmath>
#include <numbers>

namespace planish::fourier {
namespace {

using std::numbers::sqrt2;

constexpr std::array<Walk, 2> pairs_from(int64_t point, int64_t step = 1) {
  return {{{2 * point, 2 * step}, {2 * point + 1, 2 * step}}};
}

constexpr std::array<Walk, 2> inwards_from(int64_t low, int64_t high, int64_t step = 1) {
  return {{{low, step}, {high, -step}}};
}

// Of single values: each walk takes half of them.
Sweep copy(int64_t count, Walk from, Walk to, double weight) {
  const int64_t second = count / 2;
  return {count - second,
          {from, {from.at(second), from.step}},
          {to, {to.at(second), to.step}},
          {weight, weight}};
}

Sweep copy_one(int64_t from, int64_t to, double weight) {
  return copy(1, {from, 1}, {to, 1}, weight);
}

CosineRecipe first_cosine(int64_t n, double end_weight) {
  const int64_t half = n - 1;
  return {1,
          {copy_one(0, 0, end_weight),
           copy_one(half, half, end_weight),
           {n - 2, {{{1, 1}, {1, 1}}}, inwards_from(1, 2 * half - 1)}},
          {copy_one(0, 0, 1 / end_weight), copy_one(2 * half, half, 1 / end_weight),
           copy(n - 2, {2, 2}, {1, 1}, 1)}};
}

CosineRecipe first_sine(int64_t n) {
  const int64_t half = n + 1;
  return {1,
          {copy_one(0, 0, 0),
           copy_one(0, half, 0),
           {n, {{{0, 1}, {0, 1}}}, inwards_from(1, 2 * half - 1), {1, -1}}},
          {copy(n, {3, 2}, {0, 1}, -1)}};
}

CosineRecipe second_type(int64_t n, double end_weight) {
  CosineRecipe recipe{4 * n,
                      {{n / 2, pairs_from(0), inwards_from(0, n - 1)}},
                      {copy_one(0, 0, 2 / end_weight),
                       {(n - 1) / 2, pairs_from(1), inwards_from(1, n - 1), {2, -2}, {1, 1}}}};
  if (n % 2 == 0) recipe.after.push_back(copy_one(n, n / 2, sqrt2));
  if (n % 2 != 0) recipe.before.push_back(copy_one(n - 1, n / 2, 1));
  return recipe;
}

CosineRecipe third_type(int64_t n, double end_weight) {
  CosineRecipe recipe{4 * n,
                      {{1, {{{0, 1}, {0, 1}}}, pairs_from(0), {end_weight, 0}},
                       {n / 2, inwards_from(1, n - 1), pairs_from(1), {1, 1}, {1, 1}}},
                      {{n / 2, inwards_from(0, n - 1), pairs_from(0)}}};
  if (n % 2 != 0) recipe.after.push_back(copy_one(n / 2, n - 1, 1));
  return recipe;
}

CosineRecipe even_fourth_type(int64_t n) {
  return {8 * n,
          {{n / 2, inwards_from(0, n - 1, 2), pairs_from(0), {1, 1}, {1, 4}}},
          {{n / 2, pairs_from(0), inwards_from(0, n - 1, 2), {2, -2}, {0, 4}}}};
}

// With X[2 j + 1] = x[j] continued by the cosine's own symmetries, X[-a] = X[a] = -X[4 n - a], each
// sample occurs once among v[m] = X[n + 8 m], since n and 8 are coprime. Then, for b = 2 k + 1,
//   y[k] = 2 * (exp(-2j * pi * b / 8) * fft(v)[b % n]).real
// and the imaginary part gives y[n - 1 - k].
CosineRecipe odd_fourth_type(int64_t n) {
  CosineRecipe recipe{8};
  for (int64_t quarter = 0, m = 0; m < n; ++quarter) {
    const int64_t end = std::min((2 * quarter + 1) * n / 8 + 1, n);
    const int64_t j = (n + 8 * m - 2 * quarter * n) / 2;
    const Walk from = quarter % 2 == 0 ? Walk{j, 4} : Walk{n - 1 - j, -4};
    recipe.before.push_back(copy(end - m, from, {m, 1}, quarter % 4 % 3 == 0 ? 1 : -1));
    m = end;
  }
  const std::array<double, 2> weights = {2, n % 4 == 1 ? -2.0 : 2.0};
  const int64_t middle = n / 2;
  recipe.after = {
      copy_one(0, middle, n % 8 == 1 || n % 8 == 7 ? sqrt2 : -sqrt2),
      {(middle + 1) / 2, pairs_from(1, 2), inwards_from(0, n - 1), weights, {1, 2}},
      {middle / 2, pairs_from(2, 2), inwards_from(middle + 1, middle - 1), weights, {n + 2, 2}}};
  return recipe;
}

using Side = std::array<Walk, 2> Sweep::*;

void reverse(std::vector<Sweep>& sweeps, Side side, int64_t n) {
  for (Sweep& sweep : sweeps) {
    for (Walk& walk : sweep.*side) walk = {n - 1 - walk.first, -walk.step};
  }
}

// Negates what lies at odd places. A sweep that alternates its input has no twiddles.
void alternate(std::vector<Sweep>& sweeps, Side side, int64_t order) {
  for (Sweep& sweep : sweeps) {
    for (const int part : {0, 1}) {
      if ((sweep.*side)[part].first % 2 != 0) sweep.weights[part] *= -1;
    }
    if ((sweep.*side)[0].step % 2 != 0 && sweep.count > 1) sweep.powers.step += order / 2;
  }
}

CosineRecipe unscaled_recipe(const CosineKey& key) {
  const int64_t n = key.length;
  const double end_weight = key.is_orthogonal ? sqrt2 : 1;
  switch (key.type) {
    case 1: return key.is_sine ? first_sine(n) : first_cosine(n, end_weight);
    case 2: return second_type(n, end_weight);
    case 3: return third_type(n, end_weight);
    default: return n % 2 == 0 ? even_fourth_type(n) : odd_fourth_type(n);
  }
}

}  // namespace

InnerFft fft_under(const CosineKey& key) {
  const int64_t n = key.length;
  if (key.type == 1) return {Kind::from_real, key.is_sine ? 2 * (n + 1) : 2 * (n - 1)};
  if (key.type == 4 && n % 2 == 0) return {Kind::complex, n / 2};
  return {key.type == 3 ? Kind::to_real : Kind::from_real, n};
}

CosineRecipe recipe_for(const CosineKey& key) {
  CosineRecipe recipe = unscaled_recipe(key);
  recipe.fft = fft_under(key);
  if (key.is_sine && key.type == 2) {
    alternate(recipe.before, &Sweep::from, recipe.order);
    reverse(recipe.after, &Sweep::to, key.length);
  } else if (key.is_sine && key.type > 2) {
    reverse(recipe.before, &Sweep::from, key.length);
    alternate(recipe.after, &Sweep::to, recipe.order);
  }
  const auto period = static_cast<double>(key.type == 1 ? recipe.fft.length : 2 * key.length);
  const double divisor = key.norm == Norm::ortho ? std::sqrt(period) : period;
  for (Sweep& sweep : recipe.after) {
    for (double& weight : sweep.weights) weight /= key.norm == Norm::backward ? 1 : divisor;
  }
  return recipe;
}

template <class T>
std::vector<Rotation<T>> rotations_of(const std::vector<Sweep>& sweeps, int64_t order) {
  const Roots roots(order, false);
  std::vector<Rotation<T>> rotations;
  for (const Sweep& sweep : sweeps) {
    for_each_twiddle(sweep, roots, order, [&](int64_t k, Complex<double> twiddle) {
      const auto place = [k](Walk walk) { return static_cast<int32_t>(walk.at(k)); };
      const Complex<T> first = rounded<T>(scaled(twiddle, sweep.weights[0]));
      const Complex<T> second = rounded<T>(scaled(twiddle, sweep.weights[1]));
      rotations.push_back({{place(sweep.from[0]), place(sweep.from[1])},
                           {place(sweep.to[0]), place(sweep.to[1])},
                           {{first.re, -first.im}, {second.im, second.re}}});
    });
  }
  return rotations;
}

template std::vector<Rotation<float>> rotations_of(const std::vector<Sweep>&, int64_t);
template std::vector<Rotation<double>> rotations_of(const std::vector<Sweep>&, int64_t);

}  // namespace planish::fourier
