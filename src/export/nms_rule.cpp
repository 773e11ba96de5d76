#include "export/translator.h"

namespace boxwright::exporting {

namespace {

// Each image's best scores, [B, limit], and their entries in its scores of [points, classes].
struct Best {
  Value scores;
  Value entries;
};

struct Given {
  Value boxes;
  Value scores;
  int64_t points;
  int64_t classes;
  bool has_boxes_by_class;
  ops::Suppression rule;

  // [B, K, 4], for entries [B, K].
  Value boxes_at(Graph& graph, const Value& entries) const {
    return has_boxes_by_class
               ? graph.rows_at(graph.reshape(boxes, {-1, points * classes, 4}), entries)
               : graph.rows_at(boxes,
                               graph.add("Div", {entries, graph.scalar(classes, at::kLong)}));
  }
};

// Rows of (image, class, point). The operator has one box for all classes, so where each class has
// its own, it counts as an image.
Value list_survivors(Graph& graph, const Given& given, const Value& by_class) {
  const auto one = [&](double number) { return graph.constant(at::full({1}, number, at::kFloat)); };
  const auto suppress = [&](const Value& boxes, const Value& scores) {
    return graph.add(
        "NonMaxSuppression",
        {boxes, scores,
         graph.integers({given.rule.class_limit > 0 ? given.rule.class_limit : given.rule.limit}),
         one(given.rule.max_iou), one(given.rule.min_score)});
  };
  if (!given.has_boxes_by_class) return suppress(given.boxes, by_class);
  const Value boxes = graph.add("Transpose", {given.boxes}, {{"perm", Integers{0, 2, 1, 3}}});
  const Value listed = suppress(graph.reshape(boxes, {-1, given.points, 4}),
                                graph.reshape(by_class, {-1, 1, given.points}));
  const Values by_classes{graph.slice(listed, 1, 0, 1), graph.scalar(given.classes, at::kLong)};
  return graph.join(
      {graph.add("Div", by_classes), graph.add("Mod", by_classes), graph.slice(listed, 1, 2, 3)},
      1);
}

// ONNX's NonMaxSuppression lists the survivors of a whole batch, class by class. Their scores are
// put back in a table with a row for each image, whose best entries are then the result. The table
// has the order of ops::nms, so equal scores rank alike.
Best suppress_hard(Graph& graph, const Given& given) {
  const Value limit = graph.integers({given.rule.limit});
  const Value by_class = graph.add("Transpose", {given.scores}, {{"perm", Integers{0, 2, 1}}});
  const Value survivors = list_survivors(graph, given, by_class);
  const auto column = [&](int64_t index) { return graph.slice(survivors, 1, index, index + 1); };
  const Value entries = graph.add(
      "Add", {graph.add("Mul", {column(2), graph.scalar(given.classes, at::kLong)}), column(1)});
  const Value batch = graph.slice(graph.add("Shape", {given.boxes}), 0, 0, 1);
  const Value zeros = graph.add(
      "ConstantOfShape",
      {graph.join(
          {batch, graph.integers({std::max(given.points * given.classes, given.rule.limit)})})});
  const Value table = graph.add("ScatterND", {zeros, graph.join({column(0), entries}, 1),
                                              graph.add("GatherND", {by_class, survivors})});
  const Values best = graph.add_many(2, "TopK", {table, limit});
  return {best[0], best[1]};
}

// Of boxes [B, K, 4] with one [B, 1, 4].
Value overlaps(Graph& graph, const Value& boxes, const Value& box) {
  const auto area = [&](const Value& low, const Value& high) {
    const Value sides = graph.add(
        "Relu", {graph.add("Sub", {graph.slice(high, 2, 2, 4), graph.slice(low, 2, 0, 2)})});
    return graph.add("ReduceProd", {sides}, {{"axes", Integers{2}}, {"keepdims", 0}});
  };
  const Value shared = area(graph.add("Max", {boxes, box}), graph.add("Min", {boxes, box}));
  const Value united =
      graph.add("Sub", {graph.add("Add", {area(boxes, boxes), area(box, box)}), shared});
  return graph.add("Div", {shared, graph.add("Max", {united, graph.scalar(ops::kLeastArea)})});
}

// One round of soft suppression among candidates of [B, K]: it takes the best, and lowers the rest.
std::shared_ptr<Graph> soft_round(const ops::Suppression& rule, int64_t candidates) {
  auto made = std::make_shared<Graph>("soft_");
  Graph& graph = *made;
  const std::vector<Dimension> each{"batch", candidates};
  graph.input({"soft_round", at::kLong});
  graph.output({"soft_goes_on", at::kBool}, graph.input({"soft_went_on", at::kBool}));
  const Value scores = graph.input({"soft_scores", at::kFloat, each});
  const Value boxes = graph.input({"soft_boxes", at::kFloat, {"batch", candidates, 4}});
  const Value labels = graph.input({"soft_labels", at::kLong, each});

  const Values best = graph.add_many(2, "TopK", {scores, graph.integers({1})});
  const Value is_rival = graph.add("Equal", {labels, graph.rows_at(labels, best[1])});
  const Value overlap = graph.add("Mul", {overlaps(graph, boxes, graph.rows_at(boxes, best[1])),
                                          graph.cast(is_rival, at::kFloat)});
  const Value power =
      graph.add("Div", {graph.add("Mul", {overlap, overlap}), graph.scalar(-rule.softness)});
  const Value lowered = graph.add("Mul", {scores, graph.add("Exp", {power})});
  const Value is_taken =
      graph.add("Equal", {graph.constant(at::arange(candidates, at::kLong)), best[1]});
  graph.output({"soft_next_scores", at::kFloat, each},
               graph.add("Where", {is_taken, graph.scalar(0), lowered}));
  graph.output({"soft_same_boxes", at::kFloat, {"batch", candidates, 4}}, boxes);
  graph.output({"soft_same_labels", at::kLong, each}, labels);
  graph.output({"soft_best_score", at::kFloat, {"batch", 1}}, best[0]);
  graph.output({"soft_best_index", at::kLong, {"batch", 1}}, best[1]);
  return made;
}

// ONNX has no operator for it, so it is a loop.
Best suppress_softly(Graph& graph, const Given& given) {
  const int64_t entries = given.points * given.classes;
  const int64_t candidates = std::min(std::max(ops::kSoftCandidates, given.rule.limit), entries);
  const Value classes = graph.scalar(given.classes, at::kLong);
  const Values start = graph.add_many(
      2, "TopK", {graph.reshape(given.scores, {-1, entries}), graph.integers({candidates})});
  const Values rounds = graph.add_many(
      5, "Loop",
      {graph.scalar(given.rule.limit, at::kLong), graph.scalar(true, at::kBool), start[0],
       given.boxes_at(graph, start[1]), graph.add("Mod", {start[1], classes})},
      {{"body", soft_round(given.rule, candidates)}});
  const auto by_image = [&](const Value& by_round) {
    return graph.add("Transpose", {graph.add("Squeeze", {by_round, graph.integers({2})})});
  };
  const Value scores = by_image(rounds[3]);
  const Value is_enough = graph.add("Greater", {scores, graph.scalar(given.rule.min_score)});
  return {graph.add("Where", {is_enough, scores, graph.scalar(0)}),
          graph.rows_at(start[1], by_image(rounds[4]))};
}

}  // namespace

Values translate_nms(Translator& of, const Call& call) {
  Graph& graph = of.graph;
  const at::Tensor& scores = call.arguments[1].toTensor();
  const Given given{of(call.arguments[0]),
                    of(scores),
                    scores.size(1),
                    scores.size(2),
                    call.arguments[0].toTensor().dim() == 4,
                    suppression_in(call)};
  const Best best =
      given.rule.softness > 0 ? suppress_softly(graph, given) : suppress_hard(graph, given);

  const Value classes = graph.scalar(given.classes, at::kLong);
  const Value is_real = graph.add("Greater", {best.scores, graph.scalar(0)});
  const Value counted = graph.cast(is_real, at::kLong);
  const Value entry = graph.add("Mul", {best.entries, counted});
  return {graph.add("Where",
                    {graph.unsqueeze(is_real, 2), given.boxes_at(graph, entry), graph.scalar(0)}),
          graph.add("Mod", {entry, classes}),
          graph.add("ReduceSum", {counted, graph.integers({1})}, {{"keepdims", 0}}), best.scores,
          graph.add("Div", {entry, classes})};
}

}  // namespace boxwright::exporting
