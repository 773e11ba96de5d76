#include <absl/strings/escaping.h>

#include <ranges>

#include "core/format.h"
#include "data/image_file.h"
#include "report/page/sections.h"

namespace boxwright::page {
namespace {

std::string css_of(const cv::Scalar& rgb) {
  return formatted("rgb({:.0f},{:.0f},{:.0f})", rgb[0], rgb[1], rgb[2]);
}

// Boxes lie over the image as vectors, so they stay sharp and say what they are when pointed at.
Html overlaid(const Illustration& picture) {
  cv::Mat pixels = picture.pixels.clone();
  draw_masks(pixels, picture.marks);
  Html boxes;
  Html captions;
  for (const Mark& mark : std::views::reverse(picture.marks)) {
    const Box& box = mark.box;
    if (!box.empty()) {
      boxes += html(
          R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" stroke="{}"><title>{}</title></rect>)",
          box.x, box.y, box.width, box.height, css_of(mark.colour), mark.caption);
    }
    if (!mark.shows_caption) continue;
    const bool is_at_right = box.x > 0.7 * pixels.cols;
    captions +=
        html(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="{}"{}>{}</text>)",
             is_at_right ? box.right() : std::max(box.x, 8.0),
             std::max(box.y - 5, box.empty() ? 32.0 : 18.0), is_at_right ? "end" : "start",
             css_of(mark.colour), box.empty() ? html(R"( class="whole")") : Html(), mark.caption);
  }
  const Html encoded{absl::Base64Escape(encode_image(".jpg", pixels, kIllustrationQuality))};
  return html(
      R"(<svg viewBox="0 0 {0} {1}"><image width="{0}" height="{1}" href="data:image/jpeg;base64,{2}"/>{3}{4}</svg>)",
      pixels.cols, pixels.rows, encoded, boxes, captions);
}

}  // namespace

Html gallery(std::span<const Illustration> pictures) {
  Html figures;
  for (const Illustration& picture : pictures) {
    const Html caption =
        picture.title.empty()
            ? Html()
            : html(R"(<figcaption><b>{0}</b><span title="{1}">{1}</span></figcaption>)",
                   picture.detail, picture.title);
    figures += html("<figure>{}{}</figure>", overlaid(picture), caption);
  }
  return html(R"(<div class="gallery">{}</div>)", figures);
}

Html mistake_legend() {
  Html items;
  for (const MarkKind& kind : {kMissedObject, kWrongDetection, kFoundObject, kRightDetection})
    items += html(R"(<li><i style="color:{}"></i>{}</li>)", css_of(kind.colour), kind.meaning);
  return html(R"(<ul class="legend">{}</ul>)", items);
}

}  // namespace boxwright::page
