# `teacher` on NYU-like data: a light head on a frozen DINOv2-small, whose features are cached.
#   make train RECIPE=teacher-indoor DATA=folder
# About 5 minutes on two cores. From 700 NYU frames, expect AbsRel near 0.125 on other scenes.
model: teacher
input_size: [256, 320]
max_depth_m: 10
zoom: 1.25
cached_views: 3
steps: 1600
learning_rate: 1.5e-3
weight_decay: 0.5
