# `pi` on KITTI-like data, taught by a larger model on unlabelled pictures too.
#   make train RECIPE=distil-street DATA=folder TEACHER=runs/teacher-street UNLABELLED=videos
# About 8 minutes on two cores, after labelling. From 200 KITTI frames and 400 others, expect AbsRel near 0.165.
model: pi
input_size: [128, 416]
max_depth_m: 80
steps: 2400
vertical_shift: 0.25
encoder_rate: 0.15
teacher_share: 0.75
validate_every: 1000
