// MLX's helpers for finding an element of a strided array.
#pragma once

// The offset of the element that is number `index` in row-major order.
template <typename Offset = int64_t>
inline Offset elem_to_loc(Offset index, constant const int* shape, constant const int64_t* strides,
                          int rank) {
  Offset offset = 0;
  for (int axis = rank - 1; axis >= 0 && index != 0; --axis) {
    offset += index % shape[axis] * Offset(strides[axis]);
    index /= shape[axis];
  }
  return offset;
}

// In these, x counts along the last axis and y along the one before it.
template <typename Offset = int64_t>
inline Offset elem_to_loc_1(uint index, constant const int64_t& stride) {
  return Offset(index) * Offset(stride);
}
template <typename Offset = int64_t>
inline Offset elem_to_loc_2(uint2 index, constant const int64_t* strides) {
  return elem_to_loc_1<Offset>(index.y, strides[0]) + elem_to_loc_1<Offset>(index.x, strides[1]);
}
template <typename Offset = int64_t>
inline Offset elem_to_loc_3(uint3 index, constant const int64_t* strides) {
  return elem_to_loc_1<Offset>(index.z, strides[0]) +
         elem_to_loc_2<Offset>(uint2(index.x, index.y), strides + 1);
}

// z counts along all the other axes.
template <typename Offset = int64_t>
inline Offset elem_to_loc(uint3 index, constant const int* shape, constant const int64_t* strides,
                          int rank) {
  return elem_to_loc<Offset>(Offset(index.z), shape, strides, rank - 2) +
         elem_to_loc_2<Offset>(uint2(index.x, index.y), strides + rank - 2);
}

// The same element of two or three arrays of one shape.
template <typename Offset = int64_t>
inline metal::vec<Offset, 2> elem_to_loc_2_nd(uint3 index, constant const int* shape,
                                              constant const int64_t* a, constant const int64_t* b,
                                              int rank) {
  return {elem_to_loc<Offset>(index, shape, a, rank), elem_to_loc<Offset>(index, shape, b, rank)};
}
template <typename Offset = int64_t>
inline metal::vec<Offset, 3> elem_to_loc_3_nd(uint3 index, constant const int* shape,
                                              constant const int64_t* a, constant const int64_t* b,
                                              constant const int64_t* c, int rank) {
  return {elem_to_loc<Offset>(index, shape, a, rank), elem_to_loc<Offset>(index, shape, b, rank),
          elem_to_loc<Offset>(index, shape, c, rank)};
}

// Walks an array in row-major order. MLX's is quicker for a rank up to `MostAxes`; ours ignores it.
// One that is not `Strided` has a single axis.
template <int MostAxes, typename Offset = size_t, bool Strided = true>
struct LoopedElemToLoc {
  int rank;
  Offset index;
  Offset offset;

  LoopedElemToLoc(int rank) : rank(rank), index(0), offset(0) {}

  void next(int steps, constant const int* shape, constant const int64_t* strides) {
    index += steps;
    offset = rank > 1 && (Strided || MostAxes > 1)
                 ? elem_to_loc<Offset>(index, shape, strides, rank)
             : rank > 0 ? index * Offset(strides[0])
                        : Offset(0);
  }
  void next(constant const int* shape, constant const int64_t* strides) { next(1, shape, strides); }
  Offset location() const { return offset; }
};

// Rows are sorted into groups, and each group is cut into tiles of `Rows`. This finds the group,
// the first row and the height of tile number `tile`, or returns false if there are not so many.
template <int Rows>
inline bool schedule_row_tile(const device int32_t* starts, int groups, int total_rows, int tile,
                              uint /*lane*/, thread int& row, thread int& group,
                              thread short& height) {
  for (int candidate = 0; candidate < groups; ++candidate) {
    const int end = candidate + 1 < groups ? starts[candidate + 1] : total_rows;
    const int first = starts[candidate] + tile * Rows;
    if (first < end) {
      group = candidate;
      row = first;
      height = short(metal::min(Rows, end - first));
      return true;
    }
    tile -= (end - starts[candidate] + Rows - 1) / Rows;
  }
  return false;
}
