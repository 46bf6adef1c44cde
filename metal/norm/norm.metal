// y = (x - mean) / sqrt(variance + eps) * weight + bias, in float32 whatever x is stored as.
//
// A team (norm/moments.h) holds a piece of its lines in registers, so both passes of the variance
// cost one read. If the piece is the whole line, and the line a whole group, one dispatch does all.
// Otherwise one measures each piece, one merges the pieces of each group, and one applies.
#include <metal_stdlib>

#include "norm/moments.h"

using namespace planish;

// One thread's share of a piece: kPackets packets, kAlong packets apart.
struct Share {
  long line;
  uint piece;
  long start;   // the position along the line of the piece
  long offset;  // of that in x and y
  long stride;
  uint count;  // the values of the piece, or 0 for a thread that has no line
  uint along;

  uint position(uint packet) const thread { return (packet * kAlong + along) * kPacketLength; }
  bool has_packet(uint packet) const thread { return position(packet) < count; }
  long place(uint packet) const thread { return offset + position(packet) * stride; }
};

PLANISH_INLINE Share share_of(constant NormArguments& args, uint group, uint member) {
  const uint team_size = kAcross * kAlong;
  const uint team = args.first_team + group * (kThreads / team_size) + member / team_size;
  const uint strips = has(kHasColumns) ? args.strips : 1;
  const uint pieces = NormStage(kStage) == NormStage::whole ? 1 : args.pieces;
  const long inner = has(kHasColumns) ? args.inner : 1;
  const long column = long(team % strips) * kAcross + member % kAcross;
  const uint piece = team / strips % pieces;
  const long outer = team / strips / pieces;

  const long longest = kAlong * kPackets * kPacketLength;
  const long start = piece * longest;
  const bool has_line = team < args.teams && column < inner;
  return {outer * inner + column,
          piece,
          start,
          (outer * args.length + start) * inner + column,
          inner,
          has_line ? uint(metal::min(args.length - start, longest)) : 0,
          member / kAcross % kAlong};
}

PLANISH_INLINE Packet load_values(device const uchar* base, long place, uint type, Access access) {
  return load_packet(base, place, 0, kPacketLength, {width_of(type), kPacketLength, access});
}

PLANISH_INLINE float value_in(Packet packet, uint index, uint type, float if_absent) {
  return type == 0 ? if_absent : read_operand(packet.get(index, width_of(type)), type);
}

// The weights and biases of one packet.
struct Weights {
  Packet weights;
  Packet biases;

  float weight(uint index) const thread { return value_in(weights, index, kWeightType, 1.0f); }
  float bias(uint index) const thread { return value_in(biases, index, kBiasType, -0.0f); }
};

PLANISH_INLINE Weights load_weights(device const uchar* weight, device const uchar* bias,
                                    constant NormArguments& args, long index, Access access) {
  return {
      kWeightType == 0 ? Packet{}
                       : load_values(weight, args.weight_offset + index, kWeightType, access),
      kBiasType == 0 ? Packet{} : load_values(bias, args.bias_offset + index, kBiasType, access)};
}

PLANISH_INLINE Survey survey_of(thread const float* values, Share share, float each) {
  Survey survey = Survey::of_nothing();
  PLANISH_UNROLL
  for (uint i = 0; i < kPackets * kPacketLength; ++i) {
    if (share.has_packet(i / kPacketLength))
      survey = survey.joined({values[i] * each, values[i], values[i]});
  }
  return survey;
}

PLANISH_INLINE Spread spread_of(thread const float* values, Share share, float each,
                                NormFactors<float> centring) {
  Spread sums = {0.0f, 0.0f};
  PLANISH_UNROLL
  for (uint i = 0; i < kPackets * kPacketLength; ++i) {
    const float d = values[i] * centring.unit - centring.centre;
    if (share.has_packet(i / kPacketLength)) sums = sums.joined({d, d * d});
  }
  return {sums.residual * each, sums.square * each};
}

// Every stage but the merge.
kernel void norm_lines(device const uchar* x [[buffer(0)]], device uchar* y [[buffer(1)]],
                       device const uchar* weight [[buffer(2)]],
                       device const uchar* bias [[buffer(3)]],
                       device NormMoments* moments [[buffer(4)]],
                       device const NormFactors<float>* merged [[buffer(5)]],
                       constant NormArguments& args [[buffer(6)]],
                       uint group [[threadgroup_position_in_grid]],
                       uint member [[thread_position_in_threadgroup]]) {
  threadgroup Survey surveys[kMostNormThreads];
  threadgroup Spread spreads[kMostNormThreads];
  const Share share = share_of(args, group, member);
  Packet packets[kMostNormValues];
  PLANISH_UNROLL
  for (uint packet = 0; packet < kPackets; ++packet) {
    const long place = args.x_offset + share.place(packet);
    packets[packet] =
        share.has_packet(packet) ? load_values(x, place, kDataType, Access::vector) : Packet{};
  }
  float values[kMostNormValues];
  PLANISH_UNROLL
  for (uint i = 0; i < kPackets * kPacketLength; ++i)
    values[i] = value_in(packets[i / kPacketLength], i % kPacketLength, kDataType, 0.0f);

  NormFactors<float> factors = {};
  if (NormStage(kStage) == NormStage::apply) {
    if (share.count > 0) factors = merged[share.line];
  } else {
    const float each = 1.0f / float(metal::max(share.count, 1u));
    const Survey survey = join_line(survey_of(values, share, each), surveys, member);
    const NormFactors<float> centring = survey.centring(args.root_of_eps);
    const Spread spread = join_line(spread_of(values, share, each, centring), spreads, member);
    if (NormStage(kStage) == NormStage::measure) {
      if (share.count == 0 || share.along > 0) return;
      const float undo = 1.0f / centring.unit;
      moments[share.line * args.pieces + share.piece] = {
          centring.centre * undo, spread.offset() * undo,
          metal::precise::sqrt(spread.variance()) * undo, float(share.count) * args.share};
      return;
    }
    factors = factors_of(centring, spread, args.eps);
  }

  const bool repeats = has(kRepeatsWeights);
  const long first_weight = repeats ? uint(share.line) % args.weight_period * args.group : 0;
  const PacketShape shape = {width_of(kDataType), kPacketLength, Access::vector};
  PLANISH_UNROLL
  for (uint packet = 0; packet < kPackets; ++packet) {
    if (!share.has_packet(packet)) return;
    const long index = repeats ? first_weight + share.position(packet) / args.weight_repeats
                               : share.start + share.position(packet);
    const Weights own =
        load_weights(weight, bias, args, index, repeats ? Access::repeated : Access::vector);
    Packet results = {};
    PLANISH_UNROLL
    for (uint i = 0; i < kPacketLength; ++i) {
      const float value = normalized(values[packet * kPacketLength + i], factors);
      results.set(i, shape.bits, write_result(value * own.weight(i) + own.bias(i), kDataType));
    }
    store_packet(y, args.y_offset + share.place(packet), 1, kPacketLength, shape, results);
  }
}

// A team takes one group, by the same two passes over its pieces, each weighted by its share.
kernel void norm_merge(device const NormMoments* moments [[buffer(0)]],
                       device const uchar* weight [[buffer(1)]],
                       device const uchar* bias [[buffer(2)]], device float* first [[buffer(3)]],
                       device float* scales [[buffer(4)]], device float* shifts [[buffer(5)]],
                       constant NormArguments& args [[buffer(6)]],
                       uint group [[threadgroup_position_in_grid]],
                       uint member [[thread_position_in_threadgroup]]) {
  threadgroup Survey surveys[kMostNormThreads];
  threadgroup Spread spreads[kMostNormThreads];
  const uint team = args.first_team + group * (kThreads / kAlong) + member / kAlong;
  const long lines = team < args.teams ? args.group : 0;
  const long count = lines * args.pieces;

  Survey survey = Survey::of_nothing();
  for (long index = member % kAlong; index < count; index += kAlong) {
    const NormMoments piece = moments[team * count + index];
    survey = survey.joined({piece.centre * piece.share, piece.centre - piece.deviation,
                            piece.centre + piece.deviation});
  }
  survey = join_line(survey, surveys, member);
  const NormFactors<float> centring = survey.centring(args.root_of_eps);

  Spread spread = {0.0f, 0.0f};
  for (long index = member % kAlong; index < count; index += kAlong) {
    const NormMoments piece = moments[team * count + index];
    const float unit = centring.unit;
    const float d = (piece.centre * unit - centring.centre) + piece.residual * unit;
    const float deviation = piece.deviation * unit;
    spread = spread.joined({d * piece.share, (d * d + deviation * deviation) * piece.share});
  }
  const NormFactors<float> shared =
      factors_of(centring, join_line(spread, spreads, member), args.eps);

  for (long index = member % kAlong; index < lines; index += kAlong) {
    const long line = team * lines + index;
    const long place = kWeightType + kBiasType == 0 ? 0 : line % args.weight_period;
    const Weights own = load_weights(weight, bias, args, place, Access::vector);
    const NormFactors<float> factors = weighted(shared, own.weight(0), own.bias(0));
    if (has(kGivesFactors)) {
      const NormFactors<float> plain = without_unit(factors);
      first[args.centre_offset + line] = plain.centre;
      scales[line] = plain.scale;
      shifts[line] = plain.shift;
    } else {
      reinterpret_cast<device NormFactors<float>*>(first)[line] = factors;
    }
  }
}
