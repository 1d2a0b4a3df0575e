# `teacher` on KITTI-like data: a light head on a frozen DINOv2-small, whose features are cached.
#   make train RECIPE=teacher-street DATA=folder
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
