// Points, and circles through the origin, in arithmetic that rounds alike on the CPU and the GPU.
#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__ __forceinline__
#else
#define HOST_DEVICE inline
#endif

namespace tracks {

// nvcc would fuse a plain product with a following sum, and round once where the CPU rounds twice. A hit at
// the edge of a cut would then be inside on one device and outside on the other.
HOST_DEVICE float mul(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(a, b);
#else
  return a * b;
#endif
}

HOST_DEVICE float square(float a) { return mul(a, a); }

struct Point {
  float x, y;
};

HOST_DEVICE Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y}; }
HOST_DEVICE Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y}; }
HOST_DEVICE Point operator*(float scale, Point a) { return {mul(scale, a.x), mul(scale, a.y)}; }
HOST_DEVICE Point operator/(Point a, float scale) { return {a.x / scale, a.y / scale}; }
HOST_DEVICE Point left_of(Point a) { return {-a.y, a.x}; }
HOST_DEVICE float dot(Point a, Point b) { return mul(a.x, b.x) + mul(a.y, b.y); }
HOST_DEVICE float cross(Point a, Point b) { return mul(a.x, b.y) - mul(a.y, b.x); }
HOST_DEVICE float length(Point a) { return sqrtf(dot(a, a)); }

// Where a circle meets a straight row, measured anticlockwise from the foot of the row's normal.
struct Crossings {
  bool exist;  // If not, one of the two is where the circle comes closest.
  float outward, inward;
};

// It has no centre or radius, so that a straight track is not a special case.
struct Circle {
  float curvature;  // Positive turns anticlockwise.
  Point direction;  // At the origin.

  HOST_DEVICE static Circle through(Point inner, Point outer) {
    const Point tangent = dot(outer, outer) * inner - dot(inner, inner) * outer;
    const float sides = mul(mul(length(inner), length(outer)), length(inner - outer));
    return {mul(2, cross(inner, outer)) / sides, tangent / length(tangent)};
  }

  // For a point at distance d to the right of the circle, d + curvature d² / 2. It needs no square root.
  HOST_DEVICE float power(Point point) const {
    return mul(mul(0.5f, curvature), dot(point, point)) - cross(direction, point);
  }

  HOST_DEVICE bool is_within(float reach, Point point) const {
    return fabsf(power(point) - mul(curvature, 0.5f * reach * reach)) <= reach;
  }

  HOST_DEVICE float distance(Point point) const {
    const float twice = mul(2, power(point));
    return fabsf(twice) / (1 + sqrtf(1 + mul(curvature, twice)));
  }

  HOST_DEVICE bool is_on_outgoing_side(Point point) const { return dot(direction, point) > 0; }

  // The roots of power(), a quadratic along the row, in the form that does not cancel. A straight track
  // has one at infinity.
  HOST_DEVICE Crossings cross_row(Point normal, float row_distance) const {
    const float slope = dot(direction, normal), twice = mul(2, power(row_distance * normal));
    const float discriminant = square(slope) - mul(curvature, twice);
    const float sum = slope + copysignf(sqrtf(fmaxf(discriminant, 0)), slope);
    const float near = twice / sum, far = sum / curvature;
    return sum > 0 ? Crossings{discriminant > 0, near, far} : Crossings{discriminant > 0, far, near};
  }

  // The path from the origin to a point, by Huygens' rule: asinf rounds differently on the two devices.
  HOST_DEVICE float arc_length(float chord) const {
    const float cosine = sqrtf(fmaxf(1 - square(mul(mul(0.5f, curvature), chord)), 0));
    const float chord_of_half = chord / sqrtf(mul(2, 1 + cosine));
    return (mul(8, chord_of_half) - chord) / 3;
  }
};

}  // namespace tracks
