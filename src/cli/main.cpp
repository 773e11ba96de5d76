#include <c10/util/Exception.h>

#ifdef BOXWRIGHT_TCMALLOC
#include <gperftools/malloc_extension.h>
#endif

#include <iostream>

#include "cli/commands.h"
#include "cli/sagemaker.h"
#include "comm/ranks.h"
#include "core/error.h"
#include "core/log.h"

namespace {

using boxwright::cli::ExitStatus;

ExitStatus fail(std::string_view message, ExitStatus status = boxwright::cli::kFailure) {
  boxwright::comm::fail(message, status, [](std::string_view shown) {
    boxwright::log_line(shown);
    boxwright::cli::tell_sagemaker(shown);
  });
  return status;
}

ExitStatus fail_unexpectedly(std::string_view what) {
  const bool is_memory = what.find("bad_alloc") != std::string_view::npos ||
                         what.find("allocate") != std::string_view::npos;
  if (is_memory)
    return fail(
        "Out of memory. Lower --threads or, in training, --batch, --size or data.cache_mb.");
  return fail(
      "Boxwright met a fault of its own. Please report it, with the command and this detail: " +
      std::string(what.substr(0, what.find('\n'))));
}

}  // namespace

int main(int count, char** arguments) {
#ifdef BOXWRIGHT_TCMALLOC
  MallocExtension::instance()->SetMemoryReleaseRate(0);  // The next step needs it all again.
#endif

  try {
    const std::vector<std::string> words(arguments + 1, arguments + count);
    const ExitStatus status = boxwright::cli::is_sagemaker_job(words)
                                  ? boxwright::cli::run_sagemaker_job()
                                  : boxwright::cli::run(words);
    boxwright::comm::leave();
    return std::cout.flush() ? status : fail("Cannot write to standard output. Is the disk full?");
  } catch (const boxwright::InputError& error) {
    return fail(error.what(), boxwright::cli::kBadInput);
  } catch (const boxwright::Failure& error) {
    return fail(error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return fail("Cannot use " + error.path1().string() + ": " + error.code().message() + '.');
  } catch (const c10::Error& error) {
    return fail_unexpectedly(error.what_without_backtrace());
  } catch (const std::exception& error) {
    return fail_unexpectedly(error.what());
  }
}
