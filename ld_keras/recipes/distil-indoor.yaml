# `pi` on NYU-like data, taught by a larger model on unlabelled pictures too.
#   make train RECIPE=distil-indoor DATA=folder TEACHER=runs/teacher-indoor UNLABELLED=photos
# About 11 minutes on two cores, after labelling. From 700 NYU frames and 2,300 photos, expect AbsRel near 0.16.
model: pi
input_size: [192, 256]
max_depth_m: 10
steps: 4000
colour: 0.2
teacher_share: 0.75
validate_every: 1000
