#include <tensorboard.pb.h>

#include "core/format.h"
#include "core/text.h"
#include "data/image_file.h"
#include "data/tfrecord.h"
#include "engine/run_folder.h"
#include "report/board_tags.h"
#include "report/illustrations.h"
#include "report/listeners.h"

namespace boxwright {
namespace {

double unix_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

board::Value& add_value(board::Event& event, const std::string& tag) {
  board::Value& value = *event.mutable_summary()->add_value();
  value.set_tag(tag);
  return value;
}

void add_scalar(board::Event& event, const std::string& tag, std::optional<double> number) {
  if (number) add_value(event, tag).set_simple_value(static_cast<float>(*number));
}

void add_images(board::Event& event, std::string_view group,
                const std::vector<Illustration>& pictures) {
  for (int index = 0; const Illustration& picture : pictures) {
    cv::Mat pixels = picture.pixels.clone();
    draw_marks(pixels, picture.marks);
    board::Image& image = *add_value(event, formatted("{}/{}", group, index++)).mutable_image();
    image.set_width(pixels.cols);
    image.set_height(pixels.rows);
    image.set_colorspace(3);
    image.set_encoded(encode_image(".jpg", pixels, kIllustrationQuality));
  }
}

// TensorBoard reads Markdown, in which indented lines stay as they are.
void add_text(board::Event& event, const std::string& tag, const std::string& text) {
  std::string indented;
  for (const std::string_view line : split(text, "\r\n")) indented += formatted("    {}\n", line);
  board::Value& value = add_value(event, tag);
  value.mutable_metadata()->mutable_plugin()->set_name("text");
  value.mutable_tensor()->set_dtype(7);
  value.mutable_tensor()->add_strings(indented);
}

class TensorBoard : public Listener {
 public:
  explicit TensorBoard(RunView run) : run_(std::move(run)), tags_(run_.options) {}

  // Each process writes files of its own, which a running TensorBoard takes after the last.
  void on_start(const Summary& summary) override {
    const int64_t step = summary.progress.step;
    // The API's tags are the same for training and evaluation, which have a folder each.
    training_file_ = start_file(tags_.are_apis() ? "train" : "", step);
    evaluation_file_ = tags_.are_apis() ? start_file("eval", step) : training_file_;
    if (step > 0) return;
    board::Event event;
    add_text(event, "config", to_yaml(settings_of(run_.options)));
    add_images(event, tags_.are_apis() ? "train_input_images" : "inputs", illustrate_inputs(run_));
    write(training_file_, event, 0);
  }

  void on_interval(const StepEvent& interval) override {
    const double speed = interval.progress.images_per_second;
    board::Event event;
    add_losses(event, interval.losses, /*is_of_training=*/true);
    add_scalar(event, tags_.are_apis() ? "learning_rate" : "train/lr", interval.lr);
    add_scalar(event, "train/images_per_second", speed);
    if (tags_.are_apis()) add_scalar(event, "steps_per_sec", speed / run_.plan.batch);
    write(training_file_, event, interval.progress.step);
  }

  void on_evaluation(const EvaluationEvent& evaluated) override {
    constexpr size_t kMostClasses = 100;
    constexpr size_t kMostImages = 4;
    const Scores evaluation = evaluated.evaluation.flattened();
    board::Event event;
    add_losses(event, evaluated.losses, /*is_of_training=*/false);
    for (const Figure& figure : evaluation.figures)
      add_scalar(event, tags_.of_figure(figure.name), figure.value);
    if (evaluation.per_class.size() <= kMostClasses) {
      for (const ClassFigures& row : evaluation.per_class)
        add_scalar(event, tags_.of_class(row.figures[0].name, row.name), row.figures[0].value);
    }
    add_images(event, "worst", illustrate_mistakes(run_, evaluated.diagnosis, kMostImages));
    write(evaluation_file_, event, evaluated.progress.step);
  }

 private:
  fs::path start_file(const char* name, int64_t step) const {
    const fs::path folder = run_.folder / kEventFolderName / name;
    fs::create_directories(folder);
    fs::path file = folder / formatted("events.out.tfevents.{:.6f}.boxwright", unix_time());
    board::Event version;
    version.set_file_version("brain.Event:2");
    write(file, version, 0);
    if (step > 0) {
      board::Event restart;
      restart.mutable_session_log()->set_status(1);
      write(file, restart, step + 1);
    }
    return file;
  }

  void add_losses(board::Event& event, const Losses& losses, bool is_of_training) const {
    add_scalar(event, tags_.of_loss("", is_of_training), total_of(losses));
    for (const auto& [name, value] : losses)
      add_scalar(event, tags_.of_loss(name, is_of_training), value);
  }

  static void write(const fs::path& file, board::Event& event, int64_t step) {
    event.set_wall_time(unix_time());
    event.set_step(step);
    append_to_file(file, frame_record(event.SerializeAsString()));
  }

  RunView run_;
  BoardTags tags_;
  fs::path training_file_;
  fs::path evaluation_file_;
};

}  // namespace

std::unique_ptr<Listener> make_tensorboard_listener(const RunView& run) {
  return std::make_unique<TensorBoard>(run);
}

}  // namespace boxwright
