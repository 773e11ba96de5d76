#include "export/translator.h"

namespace boxwright::exporting {

// As on the CPU, so that a mask head does not run on padding.
Values translate_rows(Translator& of, const Call& call) {
  Graph& graph = of.graph;
  const int64_t rows = call.arguments[0].toTensor().size(1);
  const Value is_run = graph.reshape(
      graph.add("Or", {of(call.arguments[0]), graph.constant(at::arange(rows) == 0)}), {-1});
  const Value places = graph.places_of(is_run);
  const Value slots =
      graph.add("CumSum", {graph.cast(is_run, at::kLong), graph.scalar(0, at::kLong)});
  return {places, graph.add("Div", {places, graph.scalar(rows, at::kLong)}),
          graph.reshape(graph.add("Sub", {slots, graph.scalar(1, at::kLong)}), {-1, rows})};
}

// ONNX's operator reads one map, so the boxes are dealt out, and their crops put back in order.
Values translate_roi_align(Translator& of, const Call& call) {
  Graph& graph = of.graph;
  const auto& given = call.arguments;
  const std::vector<at::Tensor> crops = tensors_in(given[3]);
  Attributes attributes{
      {"output_height", given[4].toInt()},
      {"output_width", given[4].toInt()},
      {"sampling_ratio", given[5].toInt()},
      {"coordinate_transformation_mode", given[6].toBool() ? "half_pixel" : "output_half_pixel"}};
  Values places;
  Values parts;
  for (auto stride = static_cast<double>(given[2].toInt());
       const at::Tensor& map : tensors_in(given[1])) {
    const Value own = places.emplace_back(graph.places_of(
        graph.add("Equal", {of(crops[2]), graph.scalar(std::ssize(parts), at::kLong)})));
    attributes["spatial_scale"] = 1 / stride;
    parts.push_back(graph.add("RoiAlign",
                              {of(map), graph.add("Gather", {of(crops[0]), own}),
                               graph.add("Gather", {of(crops[1]), own})},
                              attributes));
    stride *= 2;
  }
  const Value all = graph.join(parts);
  return {graph.add("ScatterND", {all, graph.unsqueeze(graph.join(places), 1), all})};
}

}  // namespace boxwright::exporting
