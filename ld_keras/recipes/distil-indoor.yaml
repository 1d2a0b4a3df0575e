# `pi` on NYU-like data, taught by a larger model on unlabelled pictures too.
#   make train RECIPE=distil-indoor DATA=folder TEACHER=runs/teacher-indoor UNLABELLED=photos
model: pi
input_size: [192, 256]
max_depth_m: 10
steps: 4000
colour: 0.2
teacher_share: 0.75
validate_every: 1000
