#include <iostream>

#include "core/error.h"
#include "core/log.h"
#include "core/parallel.h"
#include "data/image_file.h"
#include "data/input.h"
#include "data/inspection.h"
#include "data/splits.h"
#include "data/writers/convert.h"
#include "front/commands.h"
#include "front/outputs.h"
#include "printing/data_report.h"

namespace boxwright::cli {
namespace {

struct ReadingOptions {
  InputOptions input;
  DataOptions data;

  explicit ReadingOptions(OptionArguments arguments) {
    arguments.take_data_paths();
    apply_settings(arguments.typed(), *this);
    if (!data.val.empty())
      throw InputError("data.val is for training. Give that data set as another DATA.");
    start_image_threads(available_cores());
  }

  void describe(Schema& schema) {
    schema.group("input", input);
    schema.group("data", data);
  }
};

}  // namespace

ExitStatus check_data(const DataArguments& arguments) {
  ReadingOptions options(arguments.options);
  Problems problems;
  const Dataset dataset = Source(options.data).with_outlines().read(problems);
  const auto trained = dataset.splits.find(training_split_name(dataset));
  Images measured = (trained != dataset.splits.end() ? trained : dataset.splits.begin())->second;
  std::erase_if(measured, [](const Image& image) { return box_of(image.size).empty(); });
  inspect(dataset, make_canvas(options.input, dataset.task, measured), problems);

  const std::vector<Problem> found = problems.sorted();
  const Json report = data_report(dataset, found);
  std::cout << (arguments.json ? to_line(report) : format_data_report(report));
  return !found.empty() && found[0].kind->is_error() ? kBadInput : kSuccess;
}

ExitStatus convert_data(const DataArguments& arguments) {
  const Writer& writer = Writer::named(arguments.to);
  refuse_unless_empty(arguments.out);
  Source source(ReadingOptions(arguments.options).data);
  Dataset dataset =
      (arguments.boxes || writer.write == write_voc ? source : source.with_outlines()).read();
  for (const std::string& folder : dataset.folders) refuse_inside(arguments.out, folder);
  convert(std::move(dataset), writer, arguments.out);
  note("Wrote the data set as {} to {}", writer.name, arguments.out);
  return kSuccess;
}

}  // namespace boxwright::cli
