# `pi` on NYU-like data, taught by a larger model on unlabelled pictures too.
#   make train RECIPE=distil-indoor DATA=folder TEACHER=runs/teacher-indoor UNLABELLED=photos
# About 40 minutes on two cores, after labelling. From 700 NYU frames and 2,300 photos, expect AbsRel near 0.145.
model: pi
input_size: [224, 288]
max_depth_m: 10
steps: 14000
colour: 0.2
saturation: 0.7
gradient_loss: 0.5
encoder_rate: 0.1  # With so few pictures, the encoder does better the more it keeps of ImageNet.
fixed_norm_share: 0.15
teacher_share: 0.6
checkpoint_every: 500
validate_every: 2000
