#include "cli/export_costs.h"

#include <opencv2/core.hpp>

#include "compress/clustering.h"
#include "core/log.h"
#include "core/text.h"
#include "data/classes.h"
#include "data/image_file.h"
#include "data/unpack.h"
#include "engine/evaluate.h"
#include "export/export.h"
#include "printing/tables.h"

namespace boxwright::cli {
namespace {

std::string megabytes(std::optional<size_t> bytes) {
  return bytes ? formatted("{:.2f}", static_cast<double>(*bytes) / 1e6) : "n/a";
}

// The median, on one image of the model's own size.
double milliseconds_of(const Predictor& predictor, const Images& images) {
  constexpr size_t kLeastTurns = 5;
  constexpr double kLeastSeconds = 0.5;
  const Canvas& canvas = predictor.info.canvas;
  cv::Mat pixels(canvas.size.height, canvas.size.width, CV_8UC3, canvas.padding_colour());
  if (!images.empty()) {
    const Canvas stretched{canvas.size, Canvas::Fit::stretch};
    stretched.draw(decode_image(images[0].file), pixels);
  }
  Subject subject{.size = canvas.size, .prepared = predictor.prepare(pixels)};
  std::vector<double> seconds;
  for (const Stopwatch all; seconds.size() < kLeastTurns || all.seconds() < kLeastSeconds;) {
    const Stopwatch turn;
    predictor.predict(std::array{&subject});
    seconds.push_back(turn.seconds());
  }
  std::ranges::sort(seconds);
  return 1000 * seconds[seconds.size() / 2];
}

}  // namespace

bool is_compressed(const TrainedModel& model) {
  return std::ranges::any_of(model.network.parameters, [](const Parameter& one) {
    const at::Tensor& weights = one.tensor;
    return one.role == Role::weight &&
           (compress::is_clustered(weights) ||
            weights.count_nonzero().item<int64_t>() * 100 < weights.numel() * 99);
  });
}

std::string compare_exports(std::span<const NamedExport> exports,
                            const std::optional<TrainingData>& data, int threads) {
  constexpr size_t kMostImages = 1000;
  Images images = data ? data->val : Images();
  if (data) {
    thin_out(images, static_cast<int>((images.size() + kMostImages - 1) / kMostImages));
    note("Scoring {} of the {} for validation.", images.size(),
         count_of(data->val.size(), "image"));
  }
  std::vector<Row> rows{{"", "MB", "gzip MB", formatted("ms on {}", count_of(threads, "thread"))}};
  for (const auto& [name, bytes] : exports) {
    const double latency = milliseconds_of(*open_onnx(bytes, name, threads), images);
    rows.push_back({name, megabytes(bytes.size()), megabytes(gzipped_size(bytes)),
                    formatted("{:.2f}", latency)});
    if (!data) continue;
    const std::unique_ptr<Predictor> predictor = open_onnx(bytes, name, 1);
    Images matched = images;
    match_classes(matched, data->task, data->classes, predictor->info.classes);
    const std::vector<Prediction> predictions = predict_share(*predictor, matched, threads);
    for (const Figure& figure : evaluate(predictor->info, matched, predictions).headline()) {
      if (rows[0].size() == rows.back().size()) rows[0].push_back(figure.name);
      rows.back().push_back(format_figure(figure));
    }
  }
  return format_table(rows);
}

}  // namespace boxwright::cli
