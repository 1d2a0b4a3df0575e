# A rival scheme of TEDepth's Table III, on two cores: one network trained twice, from two seeds (Lakshminarayanan et al.).
#   make train RECIPE=tedepth-deep DATA=folder
# At full size: RECIPE=tedepth-nyu SET="members=[bts-r50-vit,bts-r50-vit] mixer=ranking"
input_size: [128, 160]
max_depth_m: 10
zoom: 1.25
colour: 0.2
steps: 400
encoder_rate: 0.2
members: [bts-resnet18, bts-resnet18]
mixer_steps: 200
mixer_cached_views: 4
