#include "cli/predict_outputs.h"

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/image_file.h"
#include "data/outline.h"
#include "data/writers/coco_results.h"
#include "data/writers/images.h"
#include "data/writers/writer.h"
#include "front/outputs.h"

namespace boxwright::cli {
namespace {

class Drawings : public Output {
 public:
  Drawings(const fs::path& folder, const Inputs& inputs, bool overwrite) : folder_(folder) {
    std::vector<fs::path> folders{folder};
    for (size_t i = 0; const std::string& stem : distinct_stems(inputs.names)) {
      const bool has_frames = is_video(inputs.files[i++]);
      targets_.push_back(folder / (has_frames ? stem : stem + ".jpg"));
      folders.push_back(has_frames ? targets_.back() : targets_.back().parent_path());
    }
    inputs.refuse_as_output(folders);
    for (const fs::path& target : targets_) refuse_existing(target, overwrite);
  }

  // An earlier, longer video's frames would pass for this one's.
  void start() const override {
    std::error_code is_no_folder;
    for (const fs::path& target : targets_) {
      for (const auto& entry : fs::directory_iterator(target, is_no_folder)) {
        if (matches(entry.path().filename(), "[0-9][0-9][0-9][0-9][0-9][0-9].jpg"))
          fs::remove(entry);
      }
    }
  }

  void with_pixels(Subject& subject, const Findings& findings) const override {
    fs::path file = targets_[subject.index];
    if (subject.frame) file /= formatted("{:06}.jpg", *subject.frame);
    findings.draw_on(subject.pixels);
    create_folder(file.parent_path());
    write_image(file, subject.pixels);
  }

  void finish(size_t images) override { note("Drew {} in {}", count_of(images, "image"), folder_); }

 private:
  fs::path folder_;
  std::vector<fs::path> targets_;
};

// A data set with the images in it, for a labelling tool.
class LabelledCopies : public Output {
 public:
  LabelledCopies(const Writer& writer, const fs::path& folder, const Inputs& inputs,
                 const ModelInfo& info)
      : writer_(writer),
        folder_(folder),
        origin_("Model-labelled by Boxwright's " + info.options.name),
        dataset_{Task::detection, info.classes} {
    if (writer.image_folder == nullptr)
      throw InputError("--to is {}. Use coco, voc or yolo.", writer.name);
    inputs.refuse_as_output({folder});
    refuse_unless_empty(folder);
    std::vector<std::string> flat = inputs.names;
    std::ranges::transform(flat, flat.begin(), flattened);
    stems_ = distinct_stems(flat);
  }

  void with_pixels(Subject& subject, const Findings& /*findings*/) const override {
    const ImageCopy copy = subject.frame ? ImageCopy{encode_image(".jpg", subject.pixels),
                                                     formatted(".frame{:06}.jpg", *subject.frame)}
                                         : portable_copy(subject.file);
    subject.copy = folder_ / writer_.folder_for(kAll) / (stems_[subject.index] + copy.extension);
    create_folder(subject.copy.parent_path());
    write_file(subject.copy, copy.bytes);
  }

  void in_order(const Subject& subject, const Findings& findings) override {
    Image& image = dataset_.splits[kAll].emplace_back(Image{subject.copy, {}, subject.size});
    for (const Detection& item : findings.items) {
      Object& object = image.objects.emplace_back(Object{item.box, item.box.area(), item.label});
      if (item.mask.empty()) continue;
      object.area = item.mask.area();
      object.outline = Outline::of_mask(item.mask);
      dataset_.has_outlines = true;
    }
  }

  void finish(size_t images) override {
    if (images == 0) return;
    writer_.write(dataset_, origin_, folder_);
    note("Wrote {} with the model's labels to {}", count_of(images, "image"), folder_);
  }

 private:
  const Writer& writer_;
  fs::path folder_;
  std::string origin_;
  Dataset dataset_;
  std::vector<std::string> stems_;
};

class Results : public Output {
 public:
  Results(const fs::path& file, CocoIds ids) : file_(file), writer_(file, std::move(ids)) {}

  void in_order(const Subject& subject, const Findings& findings) override {
    writer_.add(subject.index, findings.items);
  }

  void finish(size_t images) override {
    writer_.finish();
    note("Wrote the results for {} to {}", count_of(images, "image"), file_);
  }

 private:
  fs::path file_;
  CocoResultsWriter writer_;
};

std::unique_ptr<Output> make_results(const fs::path& file, const PredictArguments& arguments,
                                     const Inputs& inputs, const ModelInfo& info) {
  if (extension_of(file) != ".json")
    throw InputError("--results is {}. Give a file name that ends in .json.", file);
  if (const auto video = std::ranges::find_if(inputs.files, is_video); video != inputs.files.end())
    throw InputError("COCO results have no place for the frames of {}. Use --json.", *video);
  inputs.refuse_inside_folders(file);
  if (arguments.to && arguments.out && is_within(file, *arguments.out))
    throw InputError("--results lies inside the data set that --to writes. Choose another place.");
  refuse_existing(file, arguments.overwrite);
  if (fs::exists(file) && (fs::is_directory(file) || !trim(read_file(file, 64)).starts_with('['))) {
    throw InputError("{} is not a file of results, and may hold labels. Choose another name.",
                     file);
  }
  std::optional<Dataset> truth;
  if (arguments.ids) {
    refuse_inside(file, *arguments.ids);
    if (arguments.out) refuse_inside(*arguments.out, *arguments.ids);
    truth = Source({*arguments.ids}, Source::Use::labels_only).read();
  }
  CocoIds ids = find_coco_ids(inputs.files, info.classes, truth);
  create_folder(fs::absolute(file).parent_path());
  return std::make_unique<Results>(file, std::move(ids));
}

}  // namespace

std::vector<std::unique_ptr<Output>> make_outputs(const PredictArguments& arguments,
                                                  const Inputs& inputs, const ModelInfo& info) {
  if ((arguments.to || arguments.results) && info.task() != Task::detection)
    throw InputError("--to and --results write boxes, which a classifier has not. Use --json.");
  std::vector<std::unique_ptr<Output>> outputs;
  if (arguments.out && arguments.to) {
    outputs.push_back(std::make_unique<LabelledCopies>(Writer::named(*arguments.to), *arguments.out,
                                                       inputs, info));
  } else if (arguments.out) {
    outputs.push_back(std::make_unique<Drawings>(*arguments.out, inputs, arguments.overwrite));
  }
  if (arguments.results)
    outputs.push_back(make_results(*arguments.results, arguments, inputs, info));
  return outputs;
}

}  // namespace boxwright::cli
