#include "models/transformer.h"

namespace boxwright {

LayerNorm::LayerNorm(const Scope& scope, int64_t channels)
    : scale_(scope.constant("weight", channels, 1, Role::offset)),
      bias_(scope.constant("bias", channels, 0, Role::offset)) {}

at::Tensor LayerNorm::operator()(const at::Tensor& tokens) const {
  return at::layer_norm(tokens, scale_.sizes(), scale_.to(tokens.scalar_type()),
                        bias_.to(tokens.scalar_type()));
}

Mlp::Mlp(const Scope& scope, const std::vector<int64_t>& widths, double last_gain, Curve curve)
    : curve_(curve) {
  for (size_t i = 0; i + 1 < widths.size(); ++i)
    layers_.emplace_back(scope / "layers" / i, widths[i], widths[i + 1], 0,
                         i + 2 < widths.size() ? kEvenGain : last_gain);
}

at::Tensor Mlp::operator()(at::Tensor tokens) const {
  for (const Linear& layer : layers_) {
    const bool bends = &layer != &layers_.back();
    tokens =
        layer.hidden(tokens, bends && curve_ == Curve::relu ? Activation::relu : Activation::none);
    if (bends && curve_ == Curve::gelu) tokens = at::gelu(tokens);
  }
  return tokens;
}

SelfAttention::SelfAttention(const Scope& scope, int64_t channels, int64_t heads)
    : heads_(heads),
      queries_(scope / "self_attn" / "q_proj", channels, channels, 0, 1),
      keys_(scope / "self_attn" / "k_proj", channels, channels, 0, 1),
      values_(scope / "self_attn" / "v_proj", channels, channels, 0, 1),
      output_(scope / "self_attn" / "o_proj", channels, channels, 0, 1),
      norm_(scope / "self_attn_layer_norm", channels) {}

at::Tensor SelfAttention::operator()(const at::Tensor& tokens, const at::Tensor& positions,
                                     const at::Tensor& extras_see) const {
  const int64_t count = tokens.size(1);
  const auto by_head = [&](const at::Tensor& values) {
    return values.reshape({-1, count, heads_, tokens.size(2) / heads_}).permute({0, 2, 1, 3});
  };
  const at::Tensor placed = tokens + positions;
  const at::Tensor queries = by_head(queries_.hidden(placed));
  const at::Tensor keys = by_head(keys_.hidden(placed));
  const at::Tensor values = by_head(values_.hidden(tokens));
  at::Tensor seen;
  if (extras_see.defined()) {
    // Apart, the ordinary tokens need no mask, and spend nothing on the extra ones.
    const int64_t ordinary = count - extras_see.size(2);
    const auto own = [&](const at::Tensor& all) { return all.slice(2, 0, ordinary); };
    seen = at::cat(
        {at::scaled_dot_product_attention(own(queries), own(keys), own(values)),
         at::scaled_dot_product_attention(queries.slice(2, ordinary), keys, values, extras_see)},
        2);
  } else {
    seen = at::scaled_dot_product_attention(queries, keys, values);
  }
  return norm_(tokens + output_.hidden(seen.permute({0, 2, 1, 3}).flatten(2)));
}

FeedForward::FeedForward(const Scope& scope, int64_t channels, Mlp::Curve curve)
    : mlp_(scope / "mlp", {channels, 4 * channels, channels}, 1, curve),
      norm_(scope / "final_layer_norm", channels) {}

at::Tensor tokens_of(const at::Tensor& map) { return map.permute({0, 2, 3, 1}).flatten(1, 2); }

}  // namespace boxwright
