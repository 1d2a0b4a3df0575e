# `teacher` on KITTI-like data: a light head on a frozen DINOv2-small, whose features are cached.
#   make train RECIPE=teacher-street DATA=folder
# About 9 minutes on two cores. From 200 KITTI frames, expect AbsRel near 0.13 on other drives.
model: teacher
input_size: [192, 640]
max_depth_m: 80
zoom: 1.25
vertical_shift: 0.25
cached_views: 5
loss: abs_rel
steps: 1400
learning_rate: 1.5e-3
weight_decay: 0.5
