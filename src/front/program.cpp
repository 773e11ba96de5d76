#include "front/program.h"

#include <iostream>

#include "core/error.h"
#include "core/log.h"
#include "front/model_commands.h"

namespace boxwright {
namespace {

using namespace cli;

ExitStatus fail(std::string_view message, ExitStatus status = kFailure) {
  if (const ModelCommands* loaded = loaded_model_commands()) {
    loaded->fail(message, status);
  } else {
    log_line(message);
  }
  return status;
}

ExitStatus fail_unexpectedly(std::string_view what) {
  const std::string_view detail = what.substr(0, what.find('\n'));  // LibTorch adds a stack trace.
  if (detail.find("bad_alloc") != std::string_view::npos ||
      detail.find("allocate") != std::string_view::npos)
    return fail(
        "Out of memory. Lower --threads or, in training, --batch, --size or data.cache_mb.");
  return fail(
      "Boxwright met a fault of its own. Please report it, with the command and this detail: " +
      std::string(detail));
}

}  // namespace

int run_program(int count, char** arguments) {
  try {
    const std::vector<std::string> words(arguments + 1, arguments + count);
    const bool is_job = count == 2 && words[0] == "train" && model_commands().is_sagemaker_job();
    const ExitStatus status = is_job ? model_commands().run_sagemaker_job() : run(words);
    if (const ModelCommands* loaded = loaded_model_commands()) loaded->leave();
    return std::cout.flush() ? status : fail("Cannot write to standard output. Is the disk full?");
  } catch (const InputError& error) {
    return fail(error.what(), kBadInput);
  } catch (const Failure& error) {
    return fail(error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return fail("Cannot use " + error.path1().string() + ": " + error.code().message() + '.');
  } catch (const std::exception& error) {
    return fail_unexpectedly(error.what());
  }
}

}  // namespace boxwright
