#include "models/queries/decoder.h"

#include "models/heads.h"
#include "models/queries/frames.h"
#include "ops/deformable.h"

namespace boxwright {
namespace {

constexpr int64_t kHeads = 8;
constexpr int64_t kPeaks = 4;  // Of each edge's spread, by which its sharpness is judged.

// [heads, P, 2]: each head starts out looking its own way, ever further with each sample of a map.
at::Tensor first_offsets(const std::vector<int64_t>& points) {
  const at::Tensor angles = at::arange(kHeads) * (2 * std::numbers::pi / kHeads);
  const at::Tensor ways = at::stack({angles.cos(), angles.sin()}, 1);
  std::vector<at::Tensor> distances;
  distances.reserve(points.size());
  for (const int64_t count : points) distances.push_back(at::arange(1, count + 1));
  return (ways / ways.abs().amax(1, /*keepdim=*/true)).unsqueeze(1) *
         at::cat(distances).unsqueeze(1);
}

// [B, Q, 1]: a sharp spread tells of a good box, and so raises the scores.
at::Tensor quality_of(const at::Tensor& spreads, const Mlp& judge) {
  const at::Tensor peaks = std::get<0>(spreads.softmax(3).topk(kPeaks, 3));
  return judge(at::cat({peaks, peaks.mean(3, /*keepdim=*/true)}, 3).flatten(2));
}

}  // namespace

QueryDecoder::QueryDecoder(const Scope& scope, int64_t width, int depth,
                           const std::vector<int64_t>& points, int64_t classes)
    : positions_(scope / "query_pos_head", {4, 2 * width, width}),
      first_frames_(scope / "pre_bbox_head", {width, width, width, 4}, 0) {
  constexpr int64_t kJudgeWidth = 64;
  const at::Tensor counts = at::tensor(points);
  point_reaches_ = 0.5 / counts.repeat_interleave(counts).to(at::kDouble).unsqueeze(1);
  const int64_t samples = kHeads * point_reaches_.size(0);
  for (int i = 0; i < depth; ++i) {
    const Scope own = scope / "layers" / i;
    layers_.push_back(
        {{own, width, kHeads},
         {own / "encoder_attn" / "sampling_offsets", width, 2 * samples, 0, 0},
         {own / "encoder_attn" / "attention_weights", width, samples, 0, 0},
         {own / "gateway" / "gate", 2 * width, 2 * width, 0, 0},
         {own / "gateway" / "norm", width},
         {own, width, Mlp::Curve::relu},
         {scope / "bbox_embed" / i, {width, width, width, 4 * kMoves}, 0},
         {(scope / "class_embed" / i).by_class(), width, classes, rare_logit(1)},
         {scope / "lqe_layers" / i / "reg_conf", {4 * (kPeaks + 1), kJudgeWidth, 1}, 0}});
    layers_.back().offsets.bias().detach().copy_(first_offsets(points).flatten());
  }
}

at::Tensor QueryDecoder::look(const Layer& layer, const at::Tensor& tokens,
                              const at::Tensor& frames, const Memory& memory) const {
  const int64_t count = tokens.size(1);
  const int64_t points = point_reaches_.size(0);
  const at::Tensor around = frames.reshape({-1, count, 1, 1, 4});
  const at::Tensor reaches = around.slice(4, 2, 4) * constant(point_reaches_, frames.options());
  const at::ScalarType exact = frames.scalar_type();
  return ops::deformable_attention(
             memory.tokens, memory.layout,
             {layer.offsets.hidden(tokens).to(exact).reshape({-1, count, kHeads, points, 2}) *
                      reaches +
                  around.slice(4, 0, 2),
              layer.weights.hidden(tokens)
                  .to(exact)
                  .reshape({-1, count, kHeads, points})
                  .softmax(3)})
      .to(tokens.scalar_type());
}

std::vector<Answer> QueryDecoder::operator()(const Queries& queries, const Memory& memory,
                                             const at::Tensor& extras_see, bool training) const {
  constexpr double kMostLevel = 11.512925464970229;  // That of a share within 1e-5 of 0 or 1.
  const int64_t width = queries.tokens.size(2);
  std::vector<Answer> answers;
  at::Tensor tokens = queries.tokens;
  at::Tensor frames = queries.levels.sigmoid();
  at::Tensor first;
  at::Tensor spreads;
  for (const Layer& layer : layers_) {
    const at::Tensor earlier = tokens.detach();
    const at::Tensor positions =
        positions_(frames.detach().to(tokens.scalar_type())).clamp(-10, 10);
    tokens = layer.attention(tokens, positions, extras_see);
    const at::Tensor seen = look(layer, tokens + positions, frames.detach(), memory);
    const at::Tensor gates = layer.gates.hidden(at::cat({tokens, seen}, 2)).sigmoid();
    tokens = layer.feed_forward(layer.gate_norm(gates.slice(2, 0, width) * tokens +
                                                gates.slice(2, width, 2 * width) * seen));

    const bool is_first = !first.defined();
    if (is_first)
      first = (first_frames_(tokens) + queries.levels.clamp(-kMostLevel, kMostLevel)).sigmoid();
    const at::Tensor more = layer.spreads(is_first ? tokens : tokens + earlier)
                                .to(frames.scalar_type())
                                .reshape({-1, tokens.size(1), 4, kMoves});
    spreads = is_first ? more : spreads + more;
    frames = refined(first.detach(), spreads);
    if (!training && &layer != &layers_.back()) continue;
    const at::Tensor logits = layer.classes(tokens);
    if (training && is_first) answers.push_back({logits, first});
    answers.push_back({logits + quality_of(spreads, layer.quality), frames, spreads});
  }
  return answers;
}

}  // namespace boxwright
