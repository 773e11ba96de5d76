// Peng et al., "D-FINE: Redefine Regression Task in DETRs as Fine-grained Distribution Refinement".
// The likeliest pixels become queries, and each object is learnt by one of them, so it needs no
// NMS.

#include <c10/core/GradMode.h>

#include "core/error.h"
#include "models/heads.h"
#include "models/necks/hybrid.h"
#include "models/presets.h"
#include "models/queries/denoising.h"
#include "models/queries/frames.h"
#include "models/queries/set_loss.h"
#include "models/suppression.h"

namespace boxwright {
namespace {

struct DFineOptions {
  enum class Convention : uint8_t { paper, transformers };

  int width = 128;
  int depth = 3;
  std::vector<double> points{6, 6};
  HybridOptions neck{21, 2};
  int queries = 300;
  DenoisingOptions denoising;
  SetLoss loss;
  Convention convention = Convention::paper;
  SuppressionOptions best{.max_iou = 1};  // No overlap exceeds 1, so it only picks the best.

  void describe(Schema& schema) {
    schema.field("width", width, "Channels in the encoder and the decoder")
        .multiple_of(8)
        .between(8, 1024);
    schema.field("depth", depth, "Layers in the decoder").between(1, 12);
    schema
        .field("points", points,
               "Samples that a head takes from each map, ending with the coarsest")
        .between(1, 32);
    schema.group("neck", neck);
    schema.field("queries", queries, "The most objects that it can learn or find in an image")
        .between(1, 10000);
    schema.group("denoising", denoising);
    schema.group("loss", loss);
    schema.choice(
        "convention", convention, {"paper", "transformers"},
        "In transformers' loss, a layer's distributions go with the boxes of the one before");
    best.describe_min_score(schema);
  }

  std::vector<int64_t> whole_points() const {
    const auto is_whole = [](double count) { return count == std::floor(count); };
    if (points.empty() || points.size() > kCoarsestLevel - kFinestLevel + 1 ||
        !std::ranges::all_of(points, is_whole))
      throw InputError(
          "model.points needs a whole number for each of one to four maps. Correct it.");
    return {points.begin(), points.end()};
  }
};

// [N, 4]: a frame around each pixel of the maps, twice as large on each coarser one.
at::Tensor pixel_frames(const Maps& maps) {
  std::vector<at::Tensor> all;
  for (double side = 0.05; const at::Tensor& map : maps) {
    const at::Tensor centres =
        (cells_of(at::empty({0, 0, map.size(2), map.size(3)})).to(at::kDouble) + 0.5) /
        at::tensor({map.size(3), map.size(2)});
    all.push_back(at::constant_pad_nd(centres, {0, 2}, side));
    side *= 2;
  }
  return at::cat(all);
}

Answer slice_of(Answer answer, int64_t first, int64_t end) {
  for (at::Tensor* part : {&answer.logits, &answer.frames, &answer.spreads}) {
    if (part->defined()) *part = part->slice(1, first, end);
  }
  return answer;
}

class DFine : public Model {
 public:
  DFine(const ModelContext& context, const DFineOptions& options)
      : options_(options),
        points_(options.whole_points()),
        first_level_(kCoarsestLevel + 1 - static_cast<int>(points_.size())),
        max_detections_(context.max_detections),
        backbone_(context.make_backbone(Ending::maps)),
        encoder_(context.scope / "encoder", backbone_->channels(first_level_), options.width,
                 options.neck),
        projection_(context.scope / "enc_output" / 0, options.width, options.width, 0, 1),
        projection_norm_(context.scope / "enc_output" / 1, options.width),
        pixel_classes_((context.scope / "enc_score_head").by_class(), options.width,
                       context.classes, rare_logit(1)),
        pixel_moves_(context.scope / "enc_bbox_head",
                     {options.width, options.width, options.width, 4}, 0),
        decoder_(context.scope / "decoder", options.width, options.depth, points_,
                 context.classes) {
    if (options.denoising.pairs > 0)
      embeddings_ = (context.scope / "denoising_class_embed")
                        .by_class()
                        .weight({context.classes, options.width}, std::sqrt(3 * options.width));
  }

  bool waits_for_the_host() const override { return true; }

  // Answer 0 is the encoder's, and the rest are the decoder's.
  NamedTensors forward(const Batch& batch, Mode mode) const override {
    const Maps maps =
        encoder_(backbone_->forward(batch.images, mode.training, mode.precision, first_level_),
                 mode.training);
    const Memory memory = memory_of(maps);
    auto [queries, proposals] = propose(memory.tokens, pixel_frames(maps));
    const Size size = batch.size();
    NamedTensors outputs{
        {"sides", constant(at::tensor({size.width, size.height, size.width, size.height}),
                           memory.tokens.options())}};
    at::Tensor extras_see;
    if (mode.training && embeddings_.defined()) {
      const Denoising extras(options_.denoising, batch,
                             batch.targets.objects.boxes / outputs["sides"], embeddings_,
                             queries.tokens.size(1));
      queries = {at::cat({queries.tokens, extras.queries.tokens}, 1),
                 at::cat({queries.levels, extras.queries.levels}, 1)};
      extras_see = extras.extras_see;
      outputs["denoised"] = extras.objects;
    }
    queries.tokens = queries.tokens.to(mode.precision);
    std::vector<Answer> answers = decoder_(queries, memory, extras_see, mode.training);
    answers.insert(answers.begin(), proposals);
    for (size_t i = 0; i < answers.size(); ++i) {
      outputs.insert(
          {{key("logits", i), answers[i].logits}, {key("frames", i), answers[i].frames}});
      if (mode.training && answers[i].spreads.defined())
        outputs[key("spreads", i)] = answers[i].spreads;
    }
    return outputs;
  }

  NamedTensors loss(const NamedTensors& outputs, const Targets& given) const override {
    SetTargets targets{given.objects, given.ignored};
    for (ops::LabelledBoxes* some : {&targets.objects, &targets.ignored})
      some->boxes = some->boxes / outputs.at("sides");
    const std::vector<Answer> all = answers_in(outputs);
    const int64_t ordinary = all[0].logits.size(1);
    NamedTensors sums;
    const auto add = [&](const NamedTensors& terms, const std::string& prefix, double weight) {
      for (const auto& [name, term] : terms) {
        at::Tensor& sum = sums[prefix + name];
        sum = sum.defined() ? sum + term * weight : term * weight;
      }
    };
    add(options_.loss(all[0], SetLoss::pair_up(all[0], targets.objects), targets, {}, nullptr), "",
        1);
    for (const bool is_extra : {false, true}) {
      if (is_extra && !outputs.contains("denoised")) break;
      std::vector<Answer> own;
      for (const Answer& answer : std::span(all).subspan(1))
        own.push_back(is_extra ? slice_of(answer, ordinary, answer.logits.size(1))
                               : slice_of(answer, 0, ordinary));
      for (const auto& [answer, is_taught, weight] : terms_of(own, is_extra)) {
        const Pairs pairs =
            is_extra ? pairs_of(outputs.at("denoised")) : SetLoss::pair_up(answer, targets.objects);
        add(options_.loss(answer, pairs, targets, own[0].frames, is_taught ? &own.back() : nullptr),
            is_extra ? "denoising_" : "", weight);
      }
    }
    return sums;
  }

  Decoded decode(const NamedTensors& outputs) const override {
    const Answer last =
        slice_of(answers_in(outputs).back(), 0, outputs.at(key("logits", 0)).size(1));
    return {ops::nms(boxes_of(last.frames) * outputs.at("sides"), last.logits.sigmoid(),
                     options_.best.rule(max_detections_))};
  }

 private:
  struct Term {
    Answer answer;
    bool is_taught = false;
    double weight = 1;
  };

  Memory memory_of(const Maps& maps) const {
    Memory memory;
    std::vector<at::Tensor> tokens;
    for (size_t i = 0; i < maps.size(); ++i) {
      tokens.push_back(tokens_of(maps[i]));
      memory.layout.insert(memory.layout.end(), {maps[i].size(2), maps[i].size(3), points_[i]});
    }
    memory.tokens = at::cat(tokens, 1).to(projection_.bias().scalar_type());
    return memory;
  }

  // All pixels are scored without gradients, and only the best again with them.
  std::pair<Queries, Answer> propose(const at::Tensor& tokens, const at::Tensor& frames) const {
    constexpr double kLevelOfOne = 1000;
    const at::Tensor is_inside = ((frames > 0.01) & (frames < 0.99)).all(1, /*keepdim=*/true);
    const at::Tensor pixels = tokens * constant(is_inside, tokens.options());
    const int64_t count = std::min<int64_t>(options_.queries, tokens.size(1));
    at::Tensor best;
    {
      const c10::NoGradGuard no_gradients;
      const at::Tensor scores = pixel_classes_(projection_norm_(projection_(pixels))).amax(2);
      best = std::get<1>(scores.sort(/*stable=*/true, 1, /*descending=*/true)).slice(1, 0, count);
    }
    const at::Tensor features =
        projection_norm_(projection_(pixels.take_along_dim(best.unsqueeze(2), 1)));
    const at::Tensor starts =
        constant(at::where(is_inside, frames.logit(), kLevelOfOne), tokens.options());
    const at::Tensor levels =
        pixel_moves_(features) + starts.index_select(0, best.flatten()).reshape({-1, count, 4});
    return {{features.detach(), levels.detach()}, {pixel_classes_(features), levels.sigmoid()}};
  }

  static std::vector<Answer> answers_in(const NamedTensors& outputs) {
    std::vector<Answer> answers;
    for (size_t i = 0; outputs.contains(key("logits", i)); ++i) {
      const auto spreads = outputs.find(key("spreads", i));
      answers.push_back({outputs.at(key("logits", i)), outputs.at(key("frames", i)),
                         spreads != outputs.end() ? spreads->second : at::Tensor()});
    }
    return answers;
  }

  static Pairs pairs_of(const at::Tensor& denoised) {
    return {at::arange(denoised.size(1), denoised.options()).expand_as(denoised), denoised,
            (denoised >= 0).repeat({1, 2})};
  }

  std::vector<Term> terms_of(const std::vector<Answer>& answers, bool is_extra) const {
    const size_t last = answers.size() - 1;
    std::vector<Term> terms;
    for (size_t i = 0; i <= last; ++i) {
      Term& term = terms.emplace_back(answers[i], i < last);
      if (options_.convention == DFineOptions::Convention::paper) continue;
      // There, the lists of boxes and of spreads are zipped, and the first has one more at its
      // start.
      const size_t zipped = is_extra ? last : std::max<size_t>(last, 1) - 1;
      term.answer.spreads = i < zipped ? answers[i + 1].spreads : at::Tensor();
      term.is_taught = i + 1 < last;
      term.weight = i < zipped || (i == last && !is_extra) ? 1 : 0;
    }
    return terms;
  }

  DFineOptions options_;
  std::vector<int64_t> points_;
  int first_level_;
  int64_t max_detections_;
  std::unique_ptr<Backbone> backbone_;
  HybridEncoder encoder_;
  Linear projection_;
  LayerNorm projection_norm_;
  Linear pixel_classes_;
  Mlp pixel_moves_;
  QueryDecoder decoder_;
  at::Tensor embeddings_;
};

}  // namespace

std::vector<Preset> dfine_presets() {
  constexpr double kAdamRate = 0.0005;
  std::vector<Preset> all;
  const auto add = [&](char letter, const char* size, const char* backbone,
                       const DFineOptions& options) {
    Preset preset{formatted("dfine_{}", letter),
                  formatted("D-FINE, {},", size),
                  family_of<DFine>(options),
                  kAdamRate,
                  {{"model.weights", formatted("hf:ustc-community/dfine-{}-coco", size)},
                   {"model.backbone.pixels", "given"},
                   {"model.backbone.deviation", "255\n255\n255"},
                   {"input.size", "640"},
                   {"input.fit", "stretch"}}};
    all.push_back(preset.on(backbone));
  };
  add('n', "nano", "hgnetv2_b0", {});
  add('s', "small", "hgnetv2_b0", {256, 3, {3, 6, 3}, {64, 1}});
  add('m', "medium", "hgnetv2_b2", {256, 4, {3, 6, 3}, {128, 2}});
  const DFineOptions on_any{128, 3, {3, 6, 3}, {32, 1}};
  std::ranges::move(
      Preset{"dfine", "D-FINE", family_of<DFine>(on_any), kAdamRate}.on_every_backbone(
          {"resnet18"}),
      std::back_inserter(all));
  return all;
}

}  // namespace boxwright
