# TEDepth on two cores, for NYU-like data: two small CNNs and two small Transformers under the ranking mixer.
#   make train RECIPE=tedepth-small DATA=folder
# About 15 minutes on two cores. From 700 NYU frames, expect AbsRel near 0.135 on other scenes.
input_size: [256, 320]
max_depth_m: 10
zoom: 1.25
colour: 0.2
steps: 400
members:
  - {model: bts-resnet18, input_size: [128, 160], encoder_rate: 0.2}
  - {model: bts-mobilenet, input_size: [128, 160]}
  - {model: bts-vit-tiny, input_size: [128, 160], encoder_rate: 0.05}
  - {model: teacher, colour: 0.1, cached_views: 4, weight_decay: 0.5}
mixer: ranking
mixer_steps: 200
mixer_cached_views: 4
