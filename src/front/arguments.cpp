#include <CLI/CLI.hpp>

#include "core/environment.h"
#include "core/error.h"
#include "core/text.h"
#include "front/commands.h"
#include "front/completion.h"
#include "front/examples.h"
#include "front/model_commands.h"

namespace boxwright::cli {
namespace {

// A flag that is short for an option.
struct Shorthand {
  std::string_view flag;
  const char* key;
  const char* value_name;
  const char* help;
};

constexpr auto kShorthands = std::to_array<Shorthand>({
    {"--model", "model.name", "NAME", "A preset from `boxwright models`"},
    {"--val", "data.val", "DATA", "A separate data set for validation"},
    {"--format", "data.format", "NAME", "coco, cvat, labelme, voc, yolo, tfrecord, csv or folders"},
    {"--label-map", "data.label_map", "FILE",
     "A label_map.pbtxt, which gives ids to names, and names to ids"},
    {"--rename", "data.rename", "OLD=NEW,...", "Classes to rename or merge"},
    {"--drop", "data.drop", "NAME,...", "Classes to leave out"},
    {"--loader", "data.path", "DATA",
     "Time the decoding and augmentation of this data set instead"},
    {"--weights", "model.weights", "SOURCE",
     "Starting weights: hf:OWNER/NAME, a file, a run, or none"},
    {"--epochs", "train.epochs", "N", "Passes over the training images"},
    {"--steps", "train.steps", "N", "Steps to take"},
    {"--time", "train.time", "TIME", "Take as many steps as fit into this, such as 10m or 1h30m"},
    {"--batch", "train.batch", "N", "Images in a batch, over all ranks"},
    {"--size", "input.size", "N", "The longer side of the network's input, a multiple of 32"},
    {"--lr", "optimizer.lr", "X", "The highest learning rate"},
    {"--seed", "train.seed", "N", "Decides everything that is random"},
    {"--device", "runtime.device", "NAME", "auto, cpu or cuda"},
    {"--precision", "runtime.precision", "NAME", "auto, fp32, bf16, fp16, tf32 or fp64"},
    {"--threads", "runtime.threads", "N", "Threads that compute"},
    {"--num_train_steps", "train.steps", "N", "The same as --steps"},
    {"--checkpoint_every_n", "checkpoint.every_steps", "N", "Steps between checkpoints"},
    {"--sample_1_of_n_eval_examples", "data.val_every", "N",
     "Score only one validation image in so many"},
});

void add_shorthands(CLI::App& command, OptionArguments& options,
                    std::initializer_list<std::string_view> flags) {
  for (const std::string_view flag : flags) {
    const Shorthand& shorthand = *std::ranges::find(kShorthands, flag, &Shorthand::flag);
    const auto record = [&options, &shorthand](const std::string& value) {
      options.flags.push_back({shorthand.key, value, std::string(shorthand.flag)});
    };
    command.add_option_function<std::string>(std::string(flag), record, shorthand.help)
        ->type_name(shorthand.value_name);
  }
}

void add_runtime_flags(CLI::App& command, OptionArguments& options) {
  add_shorthands(command, options, {"--device", "--precision", "--threads"});
}

// A flag that sets an option to true, or to what follows its equals sign.
void add_switch(CLI::App& command, OptionArguments& options, const char* flag, const char* key,
                const char* help) {
  const auto record = [&options, flag, key](int64_t count) {
    options.flags.push_back({key, count > 0 ? "true" : "false", flag});
  };
  command.add_flag_function(flag, record, help);
}

void add_rank_flags(CLI::App& command, OptionArguments& options) {
  const auto use_gpus = [&options](int count) {
    model_commands().require_gpus(count);
    options.flags.push_back({"runtime.device", "cuda", "--gpus"});
  };
  auto* gpus =
      command.add_option_function<int>("--gpus", use_gpus, "Use so many of this machine's GPUs");
  auto* ranks = command.add_option("--ranks", "Use so many processes on this machine");
  for (auto* option : {gpus, ranks})
    option->type_name("N")->check(CLI::Range(1, 1024).description(""));
  gpus->excludes(ranks, "--device");
}

// How many ranks this process has to start. One that mpirun has started is such a rank already.
int ranks_wanted(const CLI::App& command) {
  for (const char* flag : {"--gpus", "--ranks"}) {
    const CLI::Option* option = command.get_option_no_throw(flag);
    if (option == nullptr || option->empty()) continue;
    const int wanted = option->as<int>();
    if (ranks_launched() == 1) return wanted;
    if (ranks_launched() != wanted)
      throw InputError("{} is {}, but {} ranks were started. Leave it out.", flag, wanted,
                       ranks_launched());
  }
  return 1;
}

void add_data_flags(CLI::App& command, OptionArguments& options) {
  add_shorthands(command, options, {"--format", "--label-map", "--rename", "--drop"});
}

// Flags with underscores are those of the TensorFlow Object Detection API's scripts.
void add_config_flags(CLI::App& command, OptionArguments& options, const char* help) {
  auto* config = command.add_option("--config", options.config, help)->type_name("FILE");
  const auto take = [&options](const std::string& file) {
    options.config = file;
    options.names_pipeline = true;
  };
  command.add_option_function<std::string>("--pipeline_config_path", take, "A pipeline.config")
      ->type_name("FILE")
      ->excludes(config);
  command
      .add_option("--config_override", options.config_override,
                  "Text to merge into the pipeline.config")
      ->type_name("TEXT");
}

// Each of these declares a command, and returns what runs it once the line is parsed.
using Action = std::function<ExitStatus()>;

Action declare_train(CLI::App& command) {
  const auto given = std::make_shared<TrainArguments>();
  command.add_option("DATA", given->options.overrides, "Data sets, and any key.path=value")
      ->type_name("");
  auto* out = command.add_option("--out,--model_dir", given->out, "The run folder to write")
                  ->type_name("RUN");
  add_config_flags(command, given->options, "A YAML file of options, or a pipeline.config");
  add_shorthands(command, given->options,
                 {"--model", "--val", "--weights", "--epochs", "--steps", "--time", "--batch",
                  "--size", "--lr", "--seed", "--num_train_steps", "--checkpoint_every_n",
                  "--sample_1_of_n_eval_examples"});
  add_data_flags(command, given->options);
  command.get_option("--epochs")->excludes("--steps");
  command.get_option("--time")->excludes("--epochs", "--steps", "--num_train_steps");
  add_runtime_flags(command, given->options);
  add_rank_flags(command, given->options);
  add_switch(command, given->options, "--deterministic", "runtime.deterministic",
             "On a GPU too, repeat and resume bit for bit");
  add_switch(command, given->options, "--profile", "report.profile",
             "Print where a step's time went");
  command.add_flag("--overwrite", given->overwrite,
                   "Replace the run that is in the folder, rather than resume it");
  const auto watching = std::make_shared<EvalArguments>(EvalArguments{.watch = true});
  auto* watched = command
                      .add_option("--checkpoint_dir", watching->paths,
                                  "Do not train, but do as `eval --watch` on this folder")
                      ->type_name("RUN")
                      ->expected(1)
                      ->allow_extra_args(false);
  command
      .add_option("--eval_timeout", watching->timeout,
                  "Seconds to wait there for the next checkpoint")
      ->check(CLI::NonNegativeNumber)
      ->needs(watched);
  command.add_flag("--alsologtostderr", "Messages always go to standard error");
  return [given, watching, out] {
    watching->options = given->options;
    if (!watching->paths.empty()) return model_commands().eval(*watching);
    if (out->empty()) throw InputError("--out is required. Give it the run folder to write.");
    return model_commands().train(*given);
  };
}

Action declare_eval(CLI::App& command) {
  const auto given = std::make_shared<EvalArguments>();
  auto* run =
      command
          .add_option(
              "RUN", given->paths,
              "Run folders, model files or exports; then a data set, if not the first run's own")
          ->type_name("");
  add_config_flags(command, given->options,
                   "A pipeline.config, for its data and a TensorFlow checkpoint's network");
  add_shorthands(command, given->options, {"--sample_1_of_n_eval_examples"});
  command.add_option("--split", given->split, "train, val, test or all; by default, val")
      ->type_name("NAME");
  auto* truth =
      command.add_option("--truth", given->truth, "Score a results file against this data set");
  auto* detections = command.add_option("--detections", given->detections, "A COCO results file");
  truth->type_name("DATA")->excludes(run)->needs(detections);
  detections->type_name("FILE")->needs(truth);
  command.add_option("--iou-type", given->iou_type, "bbox, or segm for masks alone")
      ->transform(CLI::IsMember({"bbox", "segm"}, CLI::ignore_case))
      ->type_name("TYPE");
  add_data_flags(command, given->options);
  add_runtime_flags(command, given->options);
  add_rank_flags(command, given->options);
  truth->excludes("--gpus", "--ranks", "--device", "--precision", "--config",
                  "--pipeline_config_path", "--sample_1_of_n_eval_examples");
  command.add_flag("--voc", given->voc, "Add Pascal VOC's all-point and 11-point AP");
  auto* watch =
      command.add_flag("--watch", given->watch, "Score each checkpoint as it appears")->needs(run);
  command
      .add_option("--timeout,--eval_timeout", given->timeout,
                  "Seconds to wait for the next checkpoint")
      ->needs(watch)
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  command.add_flag("--json", given->json, "Print the figures as JSON");
  return [given] {
    if (given->iou_type == "segm" && given->voc)
      throw InputError("--voc scores boxes, and --iou-type segm masks. Leave one out.");
    return given->truth ? score_results(*given) : model_commands().eval(*given);
  };
}

Action declare_predict(CLI::App& command) {
  const auto given = std::make_shared<PredictArguments>();
  command
      .add_option("RUN", given->run, "A run folder, a model file, an export or a pretrained preset")
      ->type_name("")
      ->required();
  command.add_option("INPUT", given->inputs, "Images, folders of them, videos, or patterns")
      ->type_name("")
      ->required();
  command
      .add_option("--threshold", given->threshold,
                  "The least score; by default, the model's best for F1")
      ->type_name("X");
  auto* out = command.add_option("--out", given->out, "Draw the predictions into this folder")
                  ->type_name("DIR");
  command.add_option("--to", given->to, "Write a data set into --out instead: coco, voc or yolo")
      ->type_name("FORMAT")
      ->needs(out);
  auto* results = command.add_option("--results", given->results, "Write a COCO results file")
                      ->type_name("FILE");
  command.add_option("--ids", given->ids, "The data set whose ids --results uses")
      ->type_name("DATA")
      ->needs(results);
  command.add_flag("--overwrite", given->overwrite, "Replace drawings or results that are there");
  add_runtime_flags(command, given->options);
  command.add_flag("--json", given->json, "Print a line of JSON for each image");
  return [given] { return model_commands().predict(*given); };
}

Action declare_export(CLI::App& command) {
  const auto given = std::make_shared<ExportArguments>();
  command
      .add_option("RUN,--trained_checkpoint_dir", given->run,
                  "A run folder, a model file or a TensorFlow checkpoint")
      ->type_name("")
      ->required();
  command.add_option("OPTION", given->options.overrides, "Overrides of the pipeline.config")
      ->type_name("");
  auto* out = command.add_option("--out", given->out, "The ONNX file to write")->type_name("FILE");
  command
      .add_option("--output_directory", given->folder,
                  "A folder for model.onnx and the pipeline.config")
      ->type_name("DIR")
      ->excludes(out);
  add_config_flags(command, given->options, "A pipeline.config that describes the network");
  command.add_option("--input_type", given->input_type, "image_tensor or float_image_tensor")
      ->type_name("TYPE");
  for (const char* flag :
       {"--use_side_inputs", "--side_input_shapes", "--side_input_types", "--side_input_names"}) {
    const auto refuse = [flag](const std::string& value) {
      if (lowercase(value) != "false")
        throw InputError("{}: no model here has side inputs. Leave it out.", flag);
    };
    command.add_option_function<std::string>(flag, refuse)->expected(0, 1)->group("");
  }
  command.add_flag("--raw", given->raw, "The network alone, with fixed shapes: no resizing or NMS");
  auto* fp16 = command.add_flag("--fp16", given->fp16, "Store the weights at half their size");
  command.add_flag("--int8", given->int8, "Compute in 8 bits, calibrated on the training images")
      ->excludes(fp16);
  command.add_option("--data", given->data, "In place of the run's own, to calibrate and score")
      ->type_name("DATA");
  add_data_flags(command, given->options);
  for (const char* flag : {"--format", "--label-map", "--rename", "--drop"})
    command.get_option(flag)->needs("--data");
  command.add_option("--beside", given->beside, "Another run to compare the export with")
      ->type_name("RUN");
  command.add_flag("--overwrite", given->overwrite, "Replace the file");
  add_shorthands(command, given->options, {"--threads"});
  return [given] { return model_commands().export_model(*given); };
}

std::shared_ptr<DataArguments> declare_data(CLI::App& command) {
  auto given = std::make_shared<DataArguments>();
  command.add_option("DATA", given->options.overrides, "Data sets, and any data.key=value")
      ->type_name("")
      ->required();
  add_data_flags(command, given->options);
  return given;
}

Action declare_check(CLI::App& command) {
  const auto given = declare_data(command);
  add_shorthands(command, given->options, {"--size"});
  command.add_flag("--json", given->json, "Print the counts and every problem as JSON");
  return [given] { return check_data(*given); };
}

Action declare_convert(CLI::App& command) {
  const auto given = declare_data(command);
  command.add_option("--to", given->to, "coco, voc, yolo or tfrecord")
      ->type_name("FORMAT")
      ->required();
  command.add_option("--out", given->out, "A new folder for the data set")
      ->type_name("DIR")
      ->required();
  command.add_flag("--boxes", given->boxes, "Write only the boxes of outlines and masks");
  return [given] { return convert_data(*given); };
}

Action declare_generate(CLI::App& command) {
  const auto given = std::make_shared<GenerateArguments>();
  command.add_option("--out", given->out, "A new folder for the data set")
      ->type_name("DIR")
      ->required();
  command.add_option("--images", given->images, "Training images")
      ->check(CLI::Range(1, 1000000))
      ->capture_default_str();
  command.add_option("--seed", given->seed, "Decides the scenes")->type_name("N");
  command.add_flag("--outlines", given->outlines, "Label with polygons, for a model with masks");
  return [given] { return generate(*given); };
}

Action declare_config(CLI::App& command) {
  const auto given = std::make_shared<ConfigArguments>();
  command.add_option("OPTION", given->options.overrides, "Any key.path=value")->type_name("");
  add_config_flags(command, given->options, "A YAML file of options, or a pipeline.config");
  add_shorthands(command, given->options, {"--model"});
  auto* describe = command.add_flag("--describe", given->as_reference,
                                    "Explain each option, as a Markdown table");
  auto* out =
      command.add_option("--out", given->out, "Write the edited pipeline.config here instead")
          ->type_name("FILE")
          ->excludes(describe);
  command.add_flag("--overwrite", given->overwrite, "Replace that file")->needs(out);
  return [given] { return model_commands().print_config(*given); };
}

Action declare_bench(CLI::App& command) {
  const auto given = std::make_shared<BenchArguments>();
  add_shorthands(command, given->options, {"--model", "--batch", "--size", "--steps"});
  command.add_option("OPTION", given->options.overrides, "Any key.path=value")->type_name("");
  auto* classes = command
                      .add_option("--classes", given->classes,
                                  "80 for a detector and 1000 for a classifier, by default")
                      ->check(CLI::Range(1, 100000));
  add_runtime_flags(command, given->options);
  add_rank_flags(command, given->options);
  auto* json = command.add_flag("--json", given->json, "Print the figures as JSON");
  auto* profile = command.add_flag("--profile", given->profile, "Print where a step's time went")
                      ->excludes(json);
  add_shorthands(command, given->options, {"--loader"});
  command.get_option("--loader")->excludes(classes, profile);
  return [given] { return model_commands().bench(*given); };
}

void list_continuations(const CLI::App& app, const std::string& command,
                        std::vector<Continuation>& all) {
  Continuation own{command};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;  // Hidden.
    for (const std::string& name : option->get_lnames()) own.flags.push_back("--" + name);
  }
  for (const CLI::App* below : app.get_subcommands({})) {
    own.subcommands.push_back(below->get_name());
    list_continuations(*below, (command.empty() ? "" : command + ' ') + below->get_name(), all);
  }
  all.push_back(std::move(own));
}

Action declare_completion(CLI::App& command) {
  return [program = command.get_parent()] {
    std::vector<Continuation> all;
    list_continuations(*program, "", all);
    std::cout << completion_script(all, model_commands().model_names());
    return kSuccess;
  };
}

}  // namespace

ExitStatus run(const std::vector<std::string>& arguments) {
  CLI::App app(
      "Trains, evaluates and exports object detectors, instance segmenters and image classifiers.",
      "boxwright");
  app.set_version_flag("--version", "boxwright " BOXWRIGHT_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->enable_footer_formatting(false);
  Action chosen;
  const auto add = [&](CLI::App& parent, const char* name, const char* help, const auto& declare) {
    CLI::App& command = *parent.add_subcommand(name, help)->footer(examples_of(name));
    command.callback([&chosen, action = Action(declare(command))] { chosen = action; });
  };
  add(app, "train", "Train a model on a data set", declare_train);
  add(app, "eval", "Score a model, or a file of detections", declare_eval);
  add(app, "predict", "Run a model on images or videos", declare_predict);
  add(app, "export", "Write a model as ONNX, and check it", declare_export);
  CLI::App& data = *app.add_subcommand("data", "Work with data sets")->require_subcommand(1);
  add(data, "check", "Count a data set, and list its problems", declare_check);
  add(data, "convert", "Write a data set in another format", declare_convert);
  add(data, "generate", "Write a small data set of shapes, to try things on", declare_generate);
  add(app, "config", "Print the options as YAML", declare_config);
  add(app, "models", "List the models",
      [](CLI::App& /*command*/) { return [] { return model_commands().list_models(); }; });
  add(app, "bench", "Time training steps on generated tensors", declare_bench);
  add(app, "completion", "Print a script that completes commands in bash and zsh",
      declare_completion);
  // An unset variable in a script must not pass for a flag that was left out.
  if (std::ranges::any_of(arguments, &std::string::empty))
    throw InputError("One of the arguments is empty. Is a variable in the command unset?");
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kSuccess;
  } catch (const CLI::ParseError& error) {
    throw InputError("{}", trim(CLI::FailureMessage::simple(&app, error)));
  }
  if (!chosen) throw InputError("{}", trim(app.help()));
  const int ranks = ranks_wanted(*app.get_subcommands()[0]);
  return ranks > 1 ? model_commands().launch_ranks(ranks, arguments) : chosen();
}

}  // namespace boxwright::cli
