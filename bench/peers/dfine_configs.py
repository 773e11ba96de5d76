"""The published sizes of D-FINE in transformers, without a download."""

from typing import Any

import transformers

B0 = {
    "stem_channels": [3, 16, 16],
    "stage_in_channels": [16, 64, 256, 512],
    "stage_mid_channels": [16, 32, 64, 128],
    "stage_out_channels": [64, 256, 512, 1024],
    "stage_num_blocks": [1, 1, 2, 1],
    "stage_numb_of_layers": [3] * 4,
}
B2 = {
    "stem_channels": [3, 24, 32],
    "stage_in_channels": [32, 96, 384, 768],
    "stage_mid_channels": [32, 64, 128, 256],
    "stage_out_channels": [96, 384, 768, 1536],
    "stage_num_blocks": [1, 1, 3, 1],
    "stage_numb_of_layers": [4] * 4,
}
# The published configs: the backbone, width, points, layers, expansion and depth.
SIZES = {
    "nano": (B0, 128, [6, 6], 3, 0.34, 0.5),
    "small": (B0, 256, [3, 6, 3], 3, 0.5, 0.34),
    "medium": (B2, 256, [3, 6, 3], 4, 1.0, 0.67),
}


def dfine_config(size: str, classes: int, **more: Any) -> transformers.DFineConfig:
    stages, width, points, layers, expansion, depth = SIZES[size]
    maps = len(points)
    backbone = transformers.HGNetV2Config(
        **stages,
        hidden_sizes=stages["stage_out_channels"],
        out_indices=[2, 3, 4][-maps:],
        use_learnable_affine_block=True,
    )
    return transformers.DFineConfig(
        backbone_config=backbone,
        num_labels=classes,
        d_model=width,
        encoder_hidden_dim=width,
        encoder_ffn_dim=4 * width,
        decoder_ffn_dim=4 * width,
        encoder_in_channels=stages["stage_out_channels"][-maps:],
        decoder_in_channels=[width] * maps,
        feat_strides=[8, 16, 32][-maps:],
        encode_proj_layers=[maps - 1],
        num_feature_levels=maps,
        decoder_n_points=points,
        decoder_layers=layers,
        hidden_expansion=expansion,
        depth_mult=depth,
        freeze_backbone_batch_norms=False,
        tie_word_embeddings=False,
        **more,
    )
