#include "engine/prediction_stream.h"

#include <ATen/Parallel.h>
#include <c10/util/ScopeExit.h>

#include "core/error.h"
#include "core/prefetcher.h"
#include "data/file_tree.h"
#include "data/image_file.h"
#include "data/video.h"

namespace boxwright {
namespace {

using Subjects = std::vector<Subject>;

// Each file's subjects in turn. A frame comes decoded, since only one thread can read a video.
class SubjectQueue {
 public:
  explicit SubjectQueue(std::span<const std::string> files) : files_(files) {}

  Subjects next_batch() {
    Subjects batch;
    while (batch.size() < kPredictionBatch && index_ < files_.size()) {
      Subject subject{index_, files_[index_]};
      if (!is_video(subject.file)) {
        ++index_;
      } else if (!read_frame(subject)) {
        ++index_;
        video_.reset();
        frames_read_ = 0;
        if (subject.problem.empty()) continue;
      }
      batch.push_back(std::move(subject));
    }
    return batch;
  }

 private:
  bool read_frame(Subject& subject) {
    if (!video_) video_.emplace(subject.file);
    try {
      subject.pixels = video_->next();
      subject.frame = frames_read_++;
    } catch (const InputError& error) {
      subject.problem = error.what();
    }
    return !subject.pixels.empty();
  }

  std::span<const std::string> files_;
  size_t index_ = 0;
  std::optional<VideoReader> video_;
  int64_t frames_read_ = 0;
};

// OpenMP and MKL keep a count for each thread. It also becomes the count of threads yet to ask.
void set_threads_of_this_thread(int threads) {
  thread_local bool is_set = false;
  if (std::exchange(is_set, true)) return;
  at::internal::lazy_init_num_threads();  // Or else it would undo this later.
  at::set_num_threads(threads);
}

void process(const Predictor& predictor, const Receivers& receivers, Subjects& batch) {
  std::vector<Subject*> readable;
  for (Subject& subject : batch) {
    if (!subject.problem.empty()) continue;
    try {
      if (!subject.frame) subject.pixels = decode_image(subject.file);
      subject.size = size_of(subject.pixels);
      subject.prepared = predictor.prepare(subject.pixels);
      if (!receivers.with_pixels) subject.pixels.release();
      readable.push_back(&subject);
    } catch (const InputError& error) {
      subject.problem = error.what();
    }
  }
  if (!readable.empty()) predictor.predict(readable);
  for (Subject* subject : readable) {
    subject->prepared.release();
    if (receivers.with_pixels) receivers.with_pixels(*subject);
    subject->pixels.release();
  }
}

}  // namespace

Crew Crew::for_files(std::span<const std::string> files, int threads) {
  if (std::ranges::any_of(files, is_video)) return {threads, 1};
  const auto workers =
      static_cast<int>(std::clamp<size_t>(files.size() / kPredictionBatch, 1, threads));
  return {workers, threads / workers};
}

void predict_files(const Predictor& predictor, std::span<const std::string> files, Crew crew,
                   const Receivers& receivers) {
  const auto restore =
      c10::make_scope_exit([threads = at::get_num_threads()] { at::set_num_threads(threads); });
  SubjectQueue queue(files);
  Prefetcher<Subjects> prefetcher(crew.workers, [&]() -> Prefetcher<Subjects>::Task {
    Subjects planned = queue.next_batch();
    if (planned.empty()) return {};
    return [&, batch = std::move(planned)]() mutable {
      set_threads_of_this_thread(crew.threads_each);
      process(predictor, receivers, batch);
      return std::move(batch);
    };
  });
  while (std::optional<Subjects> batch = prefetcher.next()) {
    for (Subject& subject : *batch) receivers.in_order(subject);
  }
}

}  // namespace boxwright
