#include "export/translator.h"

namespace boxwright::exporting {

// ONNX's NonMaxSuppression lists the survivors of a whole batch, class by class. Their scores are
// put back in a table with a row for each image, whose best entries are then the result. The table
// has the order of ops::nms, so equal scores rank alike.
Values translate_nms(Translator& of, const Call& call) {
  Graph& graph = of.graph;
  const auto& given = call.arguments;
  const int64_t points = given[1].toTensor().size(1);
  const int64_t classes = given[1].toTensor().size(2);
  const int64_t limit = given[4].toInt();
  const Value boxes = of(given[0]);
  const Value class_count = graph.scalar(classes, at::kLong);
  const auto one = [&](const c10::IValue& number) {
    return graph.constant(at::full({1}, number.toDouble(), at::kFloat));
  };

  const Value by_class = graph.add("Transpose", {of(given[1])}, {{"perm", Integers{0, 2, 1}}});
  const Value survivors =  // Rows of (image, class, point).
      graph.add("NonMaxSuppression",
                {boxes, by_class, graph.integers({limit}), one(given[2]), one(given[3])});
  const auto column = [&](int64_t index) { return graph.slice(survivors, 1, index, index + 1); };
  const Value entries = graph.add("Add", {graph.add("Mul", {column(2), class_count}), column(1)});

  const Value batch = graph.slice(graph.add("Shape", {boxes}), 0, 0, 1);
  const Value zeros =
      graph.add("ConstantOfShape",
                {graph.join({batch, graph.integers({std::max(points * classes, limit)})})});
  const Value table = graph.add("ScatterND", {zeros, graph.join({column(0), entries}, 1),
                                              graph.add("GatherND", {by_class, survivors})});
  const Values best = graph.add_many(2, "TopK", {table, graph.integers({limit})});

  const Value is_real = graph.add("Greater", {best[0], graph.scalar(0)});
  const Value counted = graph.cast(is_real, at::kLong);
  const Value entry = graph.add("Mul", {best[1], counted});
  const Value point = graph.add("Div", {entry, class_count});
  const Value kept_boxes =
      graph.add("GatherND", {boxes, graph.unsqueeze(point, 2)}, {{"batch_dims", 1}});
  return {graph.add("Where", {graph.unsqueeze(is_real, 2), kept_boxes, graph.scalar(0)}),
          graph.add("Sub", {entry, graph.add("Mul", {point, class_count})}),
          graph.add("ReduceSum", {counted, graph.integers({1})}, {{"keepdims", 0}}), best[0]};
}

}  // namespace boxwright::exporting
