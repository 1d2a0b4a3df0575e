# `pi` on KITTI-like data.
#   make train RECIPE=street DATA=folder
# About 6 minutes on two cores. From 200 KITTI frames, expect AbsRel near 0.19 on other drives.
model: pi
max_depth_m: 80
steps: 1200
vertical_shift: 0.25
encoder_rate: 0.15
