#include "ops/roi_align.h"

#include <torch/csrc/autograd/custom_function.h>

#include <span>

#include "ops/cuda/tensors.h"

namespace boxwright::ops::cuda {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// What the backward pass needs. The pass points into the crops.
struct Tape : torch::CustomClassHolder {
  Crops crops;
  CropPass pass{};
  int64_t images = 0;
  size_t maps = 0;
};

struct Align : torch::autograd::Function<Align> {
  static at::Tensor forward(AutogradContext* context, at::TensorList maps, int64_t first_stride,
                            const Crops& given, const Binning& binning) {
    const auto tape = c10::make_intrusive<Tape>();
    const Crops& crops = tape->crops = {dense_floats(given.boxes), given.images.contiguous(),
                                        given.maps.contiguous()};
    at::Tensor bins = at::empty({crops.boxes.size(0), maps[0].size(1), binning.side, binning.side},
                                maps[0].options(), at::MemoryFormat::ChannelsLast);
    tape->images = maps[0].size(0);
    tape->pass = {element_of(bins),
                  {},
                  first_stride,
                  bins.size(1),
                  bins.size(0),
                  data_of<Corners>(crops.boxes),
                  data_of<int64_t>(crops.images),
                  data_of<int64_t>(crops.maps),
                  binning.side,
                  binning.samples,
                  binning.is_aligned,
                  bins.data_ptr()};
    for (const at::Tensor& map : maps)
      tape->pass.maps.at(tape->maps++) = {map.data_ptr(), map.size(2), map.size(3)};
    crop(queue_of(bins), tape->pass);
    context->saved_data["tape"] = at::IValue::make_capsule(tape);
    return bins;
  }

  static variable_list backward(AutogradContext* context, const variable_list& of_outputs) {
    const auto tape =
        c10::static_intrusive_pointer_cast<Tape>(context->saved_data["tape"].toCapsule());
    const at::Tensor gradient = channels_last(of_outputs[0]);
    CropPass pass = tape->pass;
    pass.bins = gradient.data_ptr();
    variable_list gradients;
    for (CropPass::Map& map : std::span(pass.maps).first(tape->maps)) {
      gradients.push_back(at::zeros({tape->images, map.height, map.width, pass.channels},
                                    gradient.options().dtype(at::kFloat)));
      map.values = gradients.back().data_ptr();
    }
    spread_crop_gradient(queue_of(gradient), pass);
    for (at::Tensor& sums : gradients) sums = sums.to(gradient.scalar_type()).permute({0, 3, 1, 2});
    constexpr size_t kOtherArguments = 3;
    gradients.resize(gradients.size() + kOtherArguments);
    return gradients;
  }
};

}  // namespace

at::Tensor roi_align(at::TensorList maps, int64_t first_stride, const Crops& crops,
                     const Binning& binning) {
  // The backward pass adds in whichever order its threads run.
  if (at::globalContext().deterministicAlgorithms())
    return reference::roi_align(maps, first_stride, crops, binning);
  std::vector<at::Tensor> dense;
  for (const at::Tensor& map : maps) dense.push_back(channels_last(map));
  return Align::apply(at::TensorList(dense), first_stride, crops, binning);
}

}  // namespace boxwright::ops::cuda
